"""Assay tables. Wide Parquet is read directly; other layouts are copied to a temporary file."""

import tempfile
import weakref
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from evidence.cohort.assay_rows import RowSelector
from evidence.cohort.assay_transform import is_raw_scale, transform_log2
from evidence.cohort.config import AssaySection
from evidence.cohort.missing_codes import SENTINEL_CODES, reject_suspected_codes
from evidence.cohort.samples import UNMATCHED, make_duplicate_id_error, map_samples_to_rows
from evidence.cohort.table_join import CohortFiles
from evidence.errors import InputError
from evidence.io.tables.reader import MAX_COLUMNS, UNNAMED, TableFile
from evidence.io.tables.vendor_layouts import CONTROL_ASSAY, name_assays
from evidence.typing import Bools, Floats, Ints

LONG_NAME_COLUMNS = ("Assay", "protein", "protein_id", "analyte")
LONG_VALUE_COLUMNS = ("NPX", "PCNormalizedNPX", "value", "result")
NON_MOLECULE_COLUMNS = ("FID", UNNAMED, "__index_level_0__")
COLUMN_BATCH_SIZE = 16


@dataclass(frozen=True)
class AssayTable:
    """`read_columns(start, stop)` returns values by table row. `row` is each sample's row, or UNMATCHED.

    `prepare_values(name, values)` validates and transforms one molecule's values, in place.
    """

    names: list[str]
    read_columns: Callable[[int, int], list[Floats]]
    row: Ints
    aliases: dict[str, list[str]] = field(default_factory=dict)
    prepare_values: Callable[[str, Floats], None] = lambda name, values: None

    def read_block(self, start: int, stop: int) -> Floats:
        stop = min(stop, len(self.names))
        block = np.empty((max(0, stop - start), len(self.row)), np.float32)
        unmatched = np.flatnonzero(self.row == UNMATCHED)
        for first in range(start, stop, COLUMN_BATCH_SIZE):
            part = block[first - start : first - start + COLUMN_BATCH_SIZE]
            for output, values in zip(part, self.read_columns(first, first + len(part)), strict=True):
                with np.errstate(over="ignore"):
                    values.astype(np.float32, copy=False).take(self.row, out=output, mode="wrap")
            part[:, unmatched] = np.nan
            if (
                np.fmin.reduce(part, axis=None) <= max(SENTINEL_CODES)
                or np.fmax.reduce(part, axis=None) == np.inf
            ):
                part[np.isinf(part) | np.isin(part, SENTINEL_CODES)] = np.nan
        for name, values in zip(self.names[start:stop], block, strict=True):
            self.prepare_values(name, values)
        return block


def open_assays(
    files: CohortFiles, name: str, section: AssaySection, reserved_columns: list[str]
) -> AssayTable | None:
    """Align a table with the genotyped samples. `reserved_columns` are covariates or outcomes."""
    table = files.open_table(name, section)
    if table is None:
        return None
    selector = RowSelector(files, table, name, section)
    molecule = table.resolve_column(section.name, *LONG_NAME_COLUMNS, setting=f"{name}.name")
    value = table.resolve_column(section.value, *LONG_VALUE_COLUMNS, setting=f"{name}.value")
    if molecule and value:
        assays = _load_long_table(files, table, section, selector, molecule, value)
    elif layout := table.vendor_layout:
        ignored = {table.require_column(column, setting=f"{name}.ignore") for column in section.ignore}
        columns = [column for column in layout.aliases if column not in ignored]
        assays = replace(_load_wide_text(files, table, section, selector, columns), aliases=layout.aliases)
    else:
        ignored = {table.require_column(column, setting=f"{name}.ignore") for column in section.ignore}
        ignored |= {
            *selector.columns,
            *filter(CONTROL_ASSAY.match, table.names),
            *filter(None, map(table.find_column, (*NON_MOLECULE_COLUMNS, *reserved_columns))),
        }
        columns = _select_numeric_columns(
            files, table, section, [column for column in table.names if column not in ignored]
        )
        assays = (_open_wide_parquet if table.is_parquet else _load_wide_text)(
            files, table, section, selector, columns
        )
    files.record_match(np.flatnonzero(assays.row != UNMATCHED), table.path.name, f"{name}.id")
    if not assays.names:
        raise InputError(
            f"{table.path.name} has no columns of numbers. If it has a row for each measurement, "
            f"set `{name}.name` and `{name}.value` in the cohort's TOML."
        )
    transform = section.transform
    if transform == "auto" and table.vendor_layout:
        transform = "none" if table.vendor_layout.is_log_scale else "log"
    elif transform == "auto" and molecule and value and "NPX" in value.upper():
        transform = "none"
    section = section.model_copy(update={"transform": transform})
    return replace(assays, prepare_values=partial(_prepare_values, files, table, name, section))


def _prepare_values(
    files: CohortFiles, table: TableFile, name: str, section: AssaySection, molecule: str, values: Floats
) -> None:
    reject_suspected_codes(values, section.valid, table.describe_column(molecule))
    if section.transform == "log" or (section.transform == "auto" and is_raw_scale(values)):
        values[:] = transform_log2(values)
        scope = "The" if section.transform == "log" else "Positive, right-skewed"
        files.add_note(
            f"{scope} {name} are log2-transformed, so their effects are per SD of the logarithm. "
            f'To keep their scale, set `{name}.transform = "none"`.'
        )


def _select_numeric_columns(
    files: CohortFiles, table: TableFile, section: AssaySection, columns: list[str]
) -> list[str]:
    """Drop text columns, such as a plate name. A mixed column raises later, when read."""
    untyped = [column for column in columns if not table.is_numeric(column)]
    if not untyped:
        return columns
    first = next(table.iter_batches(untyped), None)
    rows = first and first.mask_missing_codes(section.missing or [])
    text_columns = {column for column in untyped if rows and rows.is_non_numeric(column)}
    if text_columns:
        files.add_note(
            f"Columns of {table.path.name} that hold no numbers, and are left out: {len(text_columns):,}."
        )
    return [column for column in columns if column not in text_columns]


def _open_wide_parquet(
    files: CohortFiles, table: TableFile, section: AssaySection, selector: RowSelector, columns: list[str]
) -> AssayTable:
    labels = table.read_columns(selector.columns)
    is_failed = selector.find_failures(labels, selector.flag_columns)

    def read_columns(start: int, stop: int) -> list[Floats]:
        rows = table.read_columns(columns[start:stop]).mask_missing_codes(section.missing or [])
        return [_mask_failures(rows.read_numbers(column), is_failed) for column in columns[start:stop]]

    row = map_samples_to_rows(selector.locate_rows(labels), len(files.samples.ids), table.path.name)
    return AssayTable(columns, read_columns, row)


def _load_wide_text(
    files: CohortFiles, table: TableFile, section: AssaySection, selector: RowSelector, columns: list[str]
) -> AssayTable:
    matrix = TemporaryMatrix(len(files.samples.ids))
    matrix.reserve_rows(len(columns))
    panel_flags = table.vendor_layout.flag_columns if table.vendor_layout else {}
    for batch in table.iter_batches([*selector.columns, *panel_flags.values(), *columns]):
        sample_index = selector.locate_rows(batch)
        matched_rows = np.flatnonzero(sample_index != UNMATCHED)
        if not len(matched_rows):
            continue
        rows, sample_index = batch.select_rows(matched_rows), sample_index[matched_rows]
        if matrix.has_sample[sample_index].any() or len(np.unique(sample_index)) < len(sample_index):
            raise make_duplicate_id_error(table.path.name)
        matrix.has_sample[sample_index] = True
        is_failed = {
            flag: selector.find_failures(rows, [*selector.flag_columns, *filter(None, [flag])])
            for flag in {None, *panel_flags.values()}
        }
        rows = rows.mask_missing_codes(section.missing or [])
        for index, column in enumerate(columns):
            values = _mask_failures(rows.read_numbers(column), is_failed[panel_flags.get(column)])
            matrix.values[index, sample_index] = _to_float32(values)
    return AssayTable(columns, lambda start, stop: list(matrix.values[start:stop]), matrix.get_sample_rows())


def _load_long_table(
    files: CohortFiles,
    table: TableFile,
    section: AssaySection,
    selector: RowSelector,
    molecule: str,
    value: str,
) -> AssayTable:
    """Load Olink's long layout. A protein on several panels is suffixed with each OlinkID."""
    assay = table.find_column("OlinkID") or molecule
    label_columns = [column for column in (molecule, assay, table.find_column("UniProt")) if column]
    matrix = TemporaryMatrix(len(files.samples.ids))
    slots: dict[str, int] = {}
    labels: list[list[str]] = []
    for rows in table.iter_batches([*selector.columns, value, *label_columns]):
        sample_index = selector.locate_rows(rows)
        is_control = rows.match_rows(molecule, lambda name: bool(CONTROL_ASSAY.match(name)))
        levels, level_index = rows.encode_levels(assay)
        used = np.flatnonzero((sample_index != UNMATCHED) & (levels != "")[level_index] & ~is_control)
        present, first = np.unique(level_index[used], return_index=True)
        for name, index in zip(levels[present].tolist(), used[first].tolist(), strict=True):
            if slots.setdefault(name, len(slots)) == len(labels):
                labels.append([rows.read_cell(column, index) for column in label_columns])
        matrix.reserve_rows(len(slots))
        slot = np.array([slots.get(name, UNMATCHED) for name in levels.tolist()], np.intp)[level_index[used]]
        values = np.where(
            selector.find_failures(rows, selector.flag_columns),
            np.nan,
            rows.mask_missing_codes(section.missing or []).read_numbers(value),
        )
        if not matrix.set_cells(slot, sample_index[used], values[used]):
            raise InputError(
                f"{table.path.name} has duplicate ids: a participant has two values for one {assay}. "
                "Keep one sample per participant, or set `visit_column` in the cohort's TOML."
            )
    names = name_assays(labels)
    order = sorted(range(len(names)), key=names.__getitem__)
    return AssayTable(
        [names[index] for index in order],
        lambda start, stop: [matrix.values[index] for index in order[start:stop]],
        matrix.get_sample_rows(),
        dict(zip(names, labels, strict=True)),
    )


def _mask_failures(values: Floats, is_failed: Bools) -> Floats:
    return np.where(is_failed, np.nan, values) if is_failed.any() else values


def _to_float32(values: Floats) -> Floats:
    """Cast to float32, with NaN on overflow."""
    return np.where(np.abs(values) < np.finfo(np.float32).max, values, np.nan).astype(np.float32)


class TemporaryMatrix:
    """float32 (molecules, samples), mapped from a temporary file. An unset cell holds infinity."""

    def __init__(self, sample_count: int) -> None:
        self.has_sample = np.zeros(sample_count, bool)
        self.values: Floats = np.empty((0, sample_count), np.float32)
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def reserve_rows(self, molecule_count: int) -> None:
        if molecule_count > MAX_COLUMNS:
            raise InputError(f"A table exceeds the limit of {MAX_COLUMNS:,} molecules. Drop some.")
        if molecule_count <= len(self.values):
            return
        blank = np.full(len(self.has_sample), np.inf, np.float32)
        try:
            self._file.seek(0, 2)
            self._file.writelines(blank.data for _ in range(molecule_count - len(self.values)))
            self._file.flush()
        except OSError:
            raise InputError(
                f"Reading an assay table needs {molecule_count * blank.nbytes / 1e9:.1f} GB of temporary "
                "space. Free some, point TMPDIR elsewhere, or save it as Parquet with a column per molecule."
            ) from None
        self.values = np.asarray(np.memmap(self._file, np.float32, "r+", shape=(molecule_count, len(blank))))

    def set_cells(self, molecule: Ints, sample_index: Ints, values: Floats) -> bool:
        """Return False if a cell is set twice."""
        cells = np.sort(molecule * len(self.has_sample) + sample_index)
        if np.any(cells[1:] == cells[:-1]) or np.any(self.values[molecule, sample_index] != np.inf):
            return False
        self.values[molecule, sample_index] = _to_float32(values)
        self.has_sample[sample_index] = True
        return True

    def get_sample_rows(self) -> Ints:
        return np.where(self.has_sample, np.arange(len(self.has_sample)), UNMATCHED)
