"""Health records: a row for each diagnosis or drug."""

import re
from datetime import date
from itertools import takewhile
from unicodedata import normalize

import numpy as np

from evidence.cohort.biobank_fields import parse_field
from evidence.cohort.protocols import Diagnoses, Medications
from evidence.cohort.samples import UNMATCHED
from evidence.cohort.table_join import CohortFiles
from evidence.errors import InputError
from evidence.io.tables.batch import TableBatch
from evidence.io.tables.dates import is_on_or_after
from evidence.typing import Bools, Ints, Strings

ICD_COLUMNS = (
    "icd10",
    "icd10_code",
    "icd_code",
    "icd",
    "diag_icd10",
    "p41270",
    "p41270_a0",
    "diagnosis",
    "code",
)
ATC_COLUMNS = ("atc", "atc_code", "code")
DATE_COLUMNS = ("date", "diagnosis_date", "event_date", "diag_date")
LIST_SEPARATOR = r"[|;,\n]"
CODE_PATTERN = re.compile(r"[A-Z]\d[0-9A-Z][0-9A-Z.]*")
"""An ICD-10 or ATC code."""
BENCHMARK_BASELINE = date(2020, 1, 1)


def read_diagnoses(files: CohortFiles, dataset_index: Ints) -> Diagnoses | None:
    """`dataset_index` maps each genotyped sample to its index in the dataset, or UNMATCHED."""
    section = files.config.diagnoses
    table = files.open_table("diagnoses", section)
    if table is None:
        return None
    code = table.require_column(*([section.code] if section.code else ICD_COLUMNS), setting="diagnoses.code")
    phase = table.resolve_column(section.phase, "disease_phase", setting="diagnoses.phase")
    date_column = table.resolve_column(section.date, *DATE_COLUMNS, setting="diagnoses.date")
    baseline = section.baseline or (None if section.file else BENCHMARK_BASELINE)
    field = parse_field(code)  # An array field has a column for each of a participant's codes.
    columns = [name for name in table.names if name == code or (field and parse_field(name) == field)]
    rows, sample_index = files.read_matched(
        table, "diagnoses", section, [*columns, phase or date_column or code]
    )
    if phase:
        incident = _is_incident(rows, phase)
    elif date_column and baseline:
        levels, level_index = rows.encode_levels(date_column)
        incident = is_on_or_after(levels, baseline, table.describe_column(date_column))[level_index]
        if np.any((levels == "")[level_index] & (sample_index != UNMATCHED)):
            column = table.describe_column(date_column)
            files.add_note(f"{column} has empty dates, and those diagnoses count as prevalent.")
    else:
        files.add_note(
            "Without `diagnoses.date` and `diagnoses.baseline`, every diagnosis counts as prevalent."
        )
        incident = np.zeros(len(sample_index), bool)
    sample_index, codes, order = _sort_records(rows, columns, sample_index, dataset_index, incident)
    if len(rows) and not len(codes):
        raise InputError(
            f"{table.describe_column(code)} holds no ICD-10 code. Set `diagnoses.code` in the cohort's TOML."
        )
    return Diagnoses(sample_index, codes, incident[order])


def read_medications(files: CohortFiles, dataset_index: Ints) -> Medications | None:
    section = files.config.medications
    table = files.open_table("medications", section)
    if table is None:
        return None
    code = table.require_column(
        *([section.code] if section.code else ATC_COLUMNS), setting="medications.code"
    )
    rows, sample_index = files.read_matched(table, "medications", section, [code])
    return Medications(*_sort_records(rows, [code], sample_index, dataset_index)[:2])


def _is_incident(rows: TableBatch, column: str) -> Bools:
    if rows.match_rows(column, lambda phase: phase not in ("PREVALENT", "INCIDENT", "")).any():
        raise InputError(
            f"{rows.file.describe_column(column)} must be prevalent or incident. Correct it, or remove it "
            "and set `diagnoses.date` and `diagnoses.baseline` in the cohort's TOML."
        )
    return rows.match_rows(column, "INCIDENT".__eq__)


def _sort_records(
    rows: TableBatch, columns: list[str], sample_index: Ints, dataset_index: Ints, *tie_breakers: Bools
) -> tuple[Ints, Strings, Ints]:
    """Return the sample index, code and row of each listed code, sorted so that file order has no effect."""
    parts = [_extract_codes(rows, column) for column in columns]
    row, codes = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    sample_index = np.where(sample_index == UNMATCHED, UNMATCHED, dataset_index[sample_index])[row]
    order = np.lexsort((*(values[row] for values in tie_breakers), codes, sample_index))
    order = order[sample_index[order] != UNMATCHED]
    return sample_index[order], codes[order], row[order]


def _extract_codes(rows: TableBatch, column: str) -> tuple[Ints, Strings]:
    """Return the row and the text of every code in `column`."""
    items, item_row = rows.split_cells(column, LIST_SEPARATOR)
    levels, level_index = items.encode_levels(column)
    listed = [_parse_leading_codes(text) for text in levels.tolist()]
    counts = np.array([len(codes) for codes in listed])
    flattened = np.array([code for codes in listed for code in codes], np.str_)
    item = np.repeat(np.arange(len(level_index)), counts[level_index])
    offset = np.arange(len(item)) - item.searchsorted(item)
    return item_row[item], flattened[(counts.cumsum() - counts)[level_index[item]] + offset]


def _parse_leading_codes(text: str) -> list[str]:
    """Stop at the first word that is no code, so that "D51.0 Vitamin B12 deficiency" gives only D510."""
    words = re.findall(r"[A-Z0-9][A-Z0-9.]*", normalize("NFKC", text).upper())
    return [word.replace(".", "") for word in takewhile(CODE_PATTERN.fullmatch, words)]
