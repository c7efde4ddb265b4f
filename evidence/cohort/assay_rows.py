"""Selects the rows of an assay table: each participant's first visit, without controls or QC failures."""

import re

import numpy as np

from evidence.cohort.config import AssaySection
from evidence.cohort.samples import UNMATCHED
from evidence.cohort.table_join import CohortFiles, normalise_label
from evidence.errors import InputError
from evidence.io.tables.batch import TableBatch
from evidence.io.tables.reader import TableFile
from evidence.typing import Bools, Floats, Ints

VISIT_COLUMNS = ("visit", "visit_id", "visit_number", "ins_index", "instance", "timepoint")
VISIT_PATTERN = re.compile(r"(?:[vti]|visit|instance|week|year)?[ _]?(\d+)")
QC_COLUMNS = ("SampleQC", "AssayQC", "QC_Warning", "Assay_Warning", "RowCheck")
FAILURES, WARNINGS = ("FAIL", "EXCLUDED"), ("WARN", "WARNING", "MANUAL_WARN", "FLAG")
CONTROL_TYPE = re.compile("CTRL|CONTROL|CALIBRATOR|BUFFER|^QC$")


class RowSelector:
    """`columns` are those that its methods read from a batch."""

    def __init__(self, files: CohortFiles, table: TableFile, name: str, section: AssaySection) -> None:
        self._files, self._table, self._name, self._section = files, table, name, section
        self._id_column = files.find_id_column(table, name, section)
        self._visit_column = table.resolve_column(
            section.visit_column, *VISIT_COLUMNS, setting=f"{name}.visit_column"
        )
        if section.visit is not None and self._visit_column is None:
            table.require_column("visit", setting=f"{name}.visit_column")
        self._type_columns = [*filter(None, map(table.find_column, ("SampleType", "AssayType")))]
        self.flag_columns = [*filter(None, map(table.find_column, QC_COLUMNS))]
        self.columns = [
            *filter(None, (self._id_column, self._visit_column)),
            *self._type_columns,
            *self.flag_columns,
        ]
        self._visit_ranks: dict[str, float] = {}
        self._first_visits = self._find_first_visits(self._visit_column) if self._visit_column else None

    def locate_rows(self, rows: TableBatch) -> Ints:
        """Return each row's genotyped sample, or UNMATCHED for a control or another visit."""
        sample_index = self._locate_participants(rows)
        if self._visit_column and self._first_visits is not None:
            ranks = self._rank_visits(rows, self._visit_column)
            sample_index[(ranks != self._first_visits[sample_index]) | np.isinf(ranks)] = UNMATCHED
        return sample_index

    def find_failures(self, rows: TableBatch, flag_columns: list[str]) -> Bools:
        """Return the rows whose values `flag_columns` make missing."""
        failures = FAILURES + WARNINGS if self._section.drop_warnings else FAILURES
        is_failed = np.zeros(len(rows), bool)
        for column in flag_columns:
            is_failed |= rows.match_rows(column, failures.__contains__)
            if not self._section.drop_warnings and rows.match_rows(column, WARNINGS.__contains__).any():
                self._files.add_note(
                    f"{self._table.path.name} has values with a QC warning, which are kept. "
                    f"To leave them out, set `{self._name}.drop_warnings`."
                )
        if is_failed.any():
            self._files.add_note(f"Values of {self._table.path.name} that failed QC are read as missing.")
        return is_failed

    def _locate_participants(self, rows: TableBatch) -> Ints:
        sample_index = self._files.samples.locate_rows(rows, self._id_column)
        for column in self._type_columns:
            sample_index[rows.match_rows(column, lambda kind: bool(CONTROL_TYPE.search(kind)))] = UNMATCHED
        return sample_index

    def _find_first_visits(self, column: str) -> Floats:
        first, last = (np.full(len(self._files.samples.ids), bound) for bound in (np.inf, -np.inf))
        for rows in self._table.iter_batches([self._id_column, column, *self._type_columns]):
            sample_index, ranks = self._locate_participants(rows), self._rank_visits(rows, column)
            is_used = (sample_index != UNMATCHED) & np.isfinite(ranks)
            np.minimum.at(first, sample_index[is_used], ranks[is_used])
            np.maximum.at(last, sample_index[is_used], ranks[is_used])
        context, has_repeats = self._table.describe_column(column), first < last
        if self._section.visit is not None and np.isinf(first).all():
            raise InputError(f"{context} never holds the value of `{self._name}.visit`. Correct it.")
        if np.any(first[has_repeats] < -1):
            raise InputError(
                f"{context} has visits with no evident order. Set `{self._name}.visit` in the cohort's TOML."
            )
        if has_repeats.any():
            self._files.add_note(
                f"{self._table.path.name} has several visits, and each person's first is used."
            )
        return first

    def _rank_visits(self, rows: TableBatch, column: str) -> Floats:
        levels, level_index = rows.encode_levels(column)
        return np.array([self._rank_visit(normalise_label(label)) for label in levels.tolist()])[level_index]

    def _rank_visit(self, label: str) -> float:
        """Return infinity for a visit other than the configured one, and under -1 for an unordered one."""
        if self._section.visit is not None:
            return 0 if label == normalise_label(self._section.visit) else np.inf
        if match := VISIT_PATTERN.fullmatch(label):
            return int(match[1])
        return -1 if label == "baseline" else self._visit_ranks.setdefault(label, -2 - len(self._visit_ranks))
