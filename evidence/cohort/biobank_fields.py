"""UK Biobank's field ids, and its spellings of them in column names."""

import re
from typing import NamedTuple

FIELD_PATTERN = re.compile(r"(?i)p(\d+)(?:_i(\d))?(?:_a\d+)?|(?:f[._]?)?(\d+)[-._](\d)[._]\d+")
"""Matches `p21003_i0`, `p31`, `f.21003.0.0` and `21003-0.0`."""
FIRST_OCCURRENCE_FIELDS = range(130000, 132605, 2)
"""The date on which each ICD-10 category was first reported. The next id holds its source."""


class BiobankField(NamedTuple):
    id: int
    instance: int


def parse_field(column: str) -> BiobankField | None:
    match = FIELD_PATTERN.fullmatch(column)
    return BiobankField(int(match[1] or match[3]), int(match[2] or match[4] or 0)) if match else None
