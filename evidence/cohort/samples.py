"""Matching participants across files."""

import re
import unicodedata
from collections import Counter
from decimal import Decimal
from functools import cached_property

import numpy as np

from evidence.errors import InputError
from evidence.io.tables.batch import TableBatch
from evidence.typing import Ints, Strings

MIN_CELL_COUNT = 10
"""Equals the limit in `evidence.results`, which the pQTL scan avoids importing."""
UNMATCHED = -1
ID_COLUMNS = (
    "subject_id",
    "participant_id",
    "eid",
    "f.eid",
    "IID",
    "sample_id",
    "person_id",
    "patient_id",
    "id",
)
INTEGER_ID = re.compile(r"(?:0_)?(\d+)(?:[.,]0+)?")
EXPONENT = re.compile(r"\d(?:[.,]\d+)?e\+\d\d?")
"""R writes 100000 as 1e+05. Without its sign, 1E5 could as well be a well on a plate."""
THOUSANDS = re.compile(r"[1-9]\d{0,2}([.,'\s\u2019])\d{3}(?:\1\d{3})*")
ROUND_THOUSAND = re.compile(r"\d+[.,]000")
"""7,000 is 7 to three places, unless other ids in its column have their thousands marked."""


def format_sample_count(sample_count: int) -> str:
    """Format a count, suppressing small cells."""
    return f"fewer than {MIN_CELL_COUNT}" if 0 < sample_count < MIN_CELL_COUNT else f"{sample_count:,}"


class SampleIndex:
    """The genotyped samples, to which every other file is matched."""

    def __init__(self, ids: Strings) -> None:
        self.ids = ids
        self._exact = {name: index for index, name in enumerate(ids.tolist())}

    def locate_ids(self, ids: Strings) -> Ints:
        """Return each id's index, or UNMATCHED. A normalised id matches only if it is unambiguous."""
        names = ids.tolist()
        indices = np.fromiter((self._exact.get(name, UNMATCHED) for name in names), np.intp, len(names))
        unmatched = np.flatnonzero(indices == UNMATCHED).tolist()
        for index, name in zip(
            unmatched, _strip_thousands_separators([names[index] for index in unmatched]), strict=True
        ):
            indices[index] = self._normalised.get(_normalise_id(name), UNMATCHED)
        return indices

    def locate_rows(self, rows: TableBatch, column: str) -> Ints:
        levels, level_index = rows.encode_levels(column)
        return self.locate_ids(levels)[level_index]

    @cached_property
    def _normalised(self) -> dict[str, int]:
        keys = [_normalise_id(name) for name in self._exact]
        counts = Counter(keys)
        return {key: index for index, key in enumerate(keys) if key and counts[key] == 1}


def require_overlap(matched: bool, file_name: str, setting: str) -> None:
    if not matched:
        raise InputError(
            f"{file_name} has no ids in common with the genotypes. Use the same ids, or set `{setting}` "
            "in the cohort's TOML."
        )


def map_samples_to_rows(sample_index: Ints, sample_count: int, file_name: str) -> Ints:
    """Invert a table's row-to-sample mapping: return each sample's row, or UNMATCHED."""
    matched_rows = np.flatnonzero(sample_index != UNMATCHED)
    row = np.full(sample_count, UNMATCHED)
    row[sample_index[matched_rows]] = matched_rows
    if np.count_nonzero(row != UNMATCHED) < len(matched_rows):
        raise make_duplicate_id_error(file_name)
    return row


def make_duplicate_id_error(file_name: str) -> InputError:
    return InputError(
        f"{file_name} has duplicate ids, so it is unclear which row to use. Keep one row per participant, "
        "such as their first visit."
    )


def _strip_thousands_separators(names: list[str]) -> list[str]:
    """Undo a spreadsheet's number format."""
    if not any(THOUSANDS.fullmatch(name) and not ROUND_THOUSAND.fullmatch(name) for name in names):
        return names
    return [re.sub(r"\D", "", name) if THOUSANDS.fullmatch(name) else name for name in names]


def _normalise_id(name: str) -> str:
    """Normalise letter case and width, PLINK's `FID_IID`, and numeric formatting."""
    name = unicodedata.normalize("NFKC", name).strip().casefold()
    half = len(name) // 2
    if name == f"{name[:half]}_{name[:half]}":
        name = name[:half]
    if EXPONENT.fullmatch(name):
        name = f"{Decimal(name.replace(',', '.')):f}"
    digits = INTEGER_ID.fullmatch(name)
    return digits[1].lstrip("0") or "0" if digits else name
