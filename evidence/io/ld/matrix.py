"""An LD matrix in a file: square or triangular, with its variants in a header or in a second file."""

from functools import cached_property
from pathlib import Path

import numpy as np

from evidence.errors import InputError
from evidence.genomics.associations import Associations, ExclusionLog
from evidence.genomics.liftover import Chain
from evidence.io.ld.alignment import LdMatrix, align_ld_variants, check_ld_size
from evidence.io.ld.variant_lists import VariantList, parse_labels, read_cells, read_variant_list
from evidence.io.summary_statistics.table_source import MISSING_VALUES
from evidence.stats.ld import check_correlations
from evidence.typing import Floats, Ints

ALREADY_ALIGNED = "aligned"
"""The `allele_column` that declares a matrix's signs to be for the study's own effect alleles."""
COMPANION_SUFFIXES = (".bim", ".snplist", ".vars")
# The chance that this many variants have only positive correlations is slight, however alleles were chosen.
MIN_VARIANTS_FOR_NEGATIVE_ENTRY = 5


class LdMatrixFile:
    def __init__(self, path: Path, variants_path: Path | None, allele_column: str | None) -> None:
        self.path = path
        self._matrix_rows: Ints
        self._is_aligned = allele_column == ALREADY_ALIGNED
        labels, self._r = _read_matrix(path)
        variants_path = variants_path or (None if labels else _find_companion(path))
        if variants_path is None:
            if allele_column and not self._is_aligned:
                raise InputError(
                    f"The allele column {allele_column!r} needs a variants file for {path.name}."
                )
            variant_list, self._matrix_rows = parse_labels(labels, path.name), np.arange(len(labels))
        else:
            variant_list = read_variant_list(variants_path, None if self._is_aligned else allele_column)
            self._matrix_rows = self._find_matrix_rows(variant_list, labels, variants_path)
        self._variants, self._is_oriented = variant_list.variants, variant_list.is_oriented

    @property
    def has_alleles(self) -> bool:
        return bool(self._is_oriented.any())

    def get_ld(self, associations: Associations, log: ExclusionLog, chain: Chain | None = None) -> LdMatrix:
        indices, list_rows, signs = self._match(associations, chain)
        log.exclude(np.delete(associations.variant, indices), f"not in the LD matrix {self.path.name}")
        is_oriented = self._is_oriented[list_rows] & associations.has_alleles
        signs = np.where(is_oriented & (not self._is_aligned), signs, 1.0)
        r = self._r[np.ix_(self._matrix_rows[list_rows], self._matrix_rows[list_rows])]
        kept = _find_complete_rows(r)
        log.exclude(np.delete(associations.variant[indices], kept), f"missing values in {self.path.name}")
        r = r[np.ix_(kept, kept)]
        if len(kept):
            check_correlations(r, len(kept))
        if len(kept) >= MIN_VARIANTS_FOR_NEGATIVE_ENTRY and not self._has_negative_entry:
            log.warn(f"{self.path.name} has no negative entry. Check that it holds signed r, not r².")
        is_signed = self._is_aligned or bool(is_oriented[kept].all())
        return LdMatrix(indices[kept], r * np.outer(signs[kept], signs[kept]), is_signed)

    @cached_property
    def _has_negative_entry(self) -> bool:
        return bool((self._r < 0).any())

    def _match(self, associations: Associations, chain: Chain | None) -> tuple[Ints, Ints, Floats]:
        """Match variants with alleles first; one without can stand only for a site with a single row."""
        has_alleles = self._variants.effect_allele != ""
        _, id_indices, id_counts = np.unique(associations.variant, return_inverse=True, return_counts=True)
        parts: list[tuple[Ints, Ints, Floats]] = [(np.zeros(0, np.intp), np.zeros(0, np.intp), np.zeros(0))]
        is_open = np.ones(len(associations), bool)
        for is_in_group in (has_alleles, ~has_alleles):
            list_rows, rows = np.flatnonzero(is_in_group & (self._matrix_rows >= 0)), np.flatnonzero(is_open)
            if len(list_rows) and len(rows):
                first, second, signs = align_ld_variants(
                    associations.select(rows), self._variants.select(list_rows), chain
                )
                parts.append((rows[first], list_rows[second], signs))
                is_open[rows[first]] = False
            is_open &= id_counts[id_indices] == 1
        indices, list_rows, signs = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
        order = np.argsort(indices)
        return indices[order], list_rows[order], signs[order]

    def _find_matrix_rows(self, variant_list: VariantList, labels: list[str], variants_path: Path) -> Ints:
        """Return the row of the matrix for each listed variant, or -1."""
        if not labels:
            if len(variant_list.ids) != len(self._r):
                raise InputError(
                    f"{self.path.name} has {len(self._r):,} rows, but {variants_path.name} lists "
                    f"{len(variant_list.ids):,} variants."
                )
            return np.arange(len(self._r))
        label_ids = [ids[0].lower() for ids in parse_labels(labels, self.path.name).ids]
        listed_ids = [set(map(str.lower, ids)) for ids in variant_list.ids]
        if len(labels) == len(listed_ids) and all(map(set.__contains__, listed_ids, label_ids)):
            return np.arange(len(labels))
        rows_by_id = {label: row for row, label in enumerate(label_ids)}
        rows = np.array([max(rows_by_id.get(name, -1) for name in ids) for ids in listed_ids], np.intp)
        if not (rows >= 0).any():
            raise InputError(
                f"{variants_path.name} lists none of the variants in the header of {self.path.name}."
            )
        return rows


def _find_companion(path: Path) -> Path:
    name = path.name.removesuffix(".gz")
    for stem in (name, name.rpartition(".")[0]):
        for suffix in COMPANION_SUFFIXES:
            for candidate in (path.with_name(stem + suffix), path.with_name(f"{stem}{suffix}.gz")):
                if candidate.is_file():
                    return candidate
    raise InputError(
        f"{path.name} has no header that names its variants. Give a variants file: a .bim, a list of ids, "
        "or a table with ids and alleles."
    )


def _read_rows(path: Path) -> list[list[str]]:
    with path.open("rb") as file:
        if file.read(4) != b"PAR1":
            return read_cells(path)
    from evidence.io.tables.reader import TableFile

    table = TableFile(path)
    check_ld_size(len(table.names) - 1, path.name)
    index_column = table.find_index_column()
    names = sorted(table.names, key=lambda name: name != index_column)
    cells = [column.to_pylist() for column in table.read_columns(names).columns.values()]
    return [names, *(list(map(str, row)) for row in zip(*cells, strict=True))]


def _read_matrix(path: Path) -> tuple[list[str], Floats]:
    """Return the labels, if there is a header, and the symmetric matrix, with NaN where it is missing."""
    rows = _read_rows(path)
    shape_error = InputError(
        f"{path.name} must be a square or triangular matrix of numbers. If it has a header and labels its "
        "rows, both must name the same variants in the same order."
    )
    labels = []
    if not all(map(_is_number, rows[0])):
        header, *rows = rows
        labels = [label.strip() for label in header[-len(rows) :]]
        if not rows or len(header) - len(rows) not in (0, 1):
            raise shape_error
        has_row_labels = len(header) > len(rows) or not _is_number(rows[0][0])
        if has_row_labels and [row.pop(0).strip().lower() for row in rows] != list(map(str.lower, labels)):
            raise shape_error
    size, widths = len(rows), [len(row) for row in rows]
    is_upper_triangle = widths == list(range(size, 0, -1))
    if not is_upper_triangle and any(not index < width <= size for index, width in enumerate(widths)):
        raise shape_error
    r = np.full((size, size), np.nan)
    for index, row in enumerate(rows):
        start = index if is_upper_triangle else 0
        try:
            r[index, start : start + len(row)] = _parse_row(row)
        except ValueError:
            raise shape_error from None
    is_blank = np.isnan(r) | (r == 0)
    for triangle in (np.tri(size, k=-1, dtype=bool), ~np.tri(size, dtype=bool)):
        if is_blank[triangle].all() and (not is_blank[triangle.T].all() or np.isnan(r[triangle]).all()):
            return labels, np.where(triangle, r.T, r)
    return labels, r


def _parse_row(cells: list[str]) -> Floats:
    try:
        return np.array(cells, float)
    except ValueError:
        return np.array(["nan" if cell.strip() in MISSING_VALUES else cell for cell in cells], float)


def _is_number(cell: str) -> bool:
    try:
        _parse_row([cell])
    except ValueError:
        return False
    return True


def _find_complete_rows(r: Floats) -> Ints:
    """Return rows with no missing value among them, removing the variant with the most at each step."""
    is_missing = ~np.isfinite(r)
    is_missing |= is_missing.T
    is_kept = np.ones(len(r), bool)
    missing_counts = is_missing.sum(axis=1)
    while missing_counts.any():
        worst = missing_counts.argmax()
        is_kept[worst] = False
        missing_counts = (missing_counts - is_missing[worst]) * is_kept
    return np.flatnonzero(is_kept)
