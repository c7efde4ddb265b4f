"""Genome builds, and the ways in which files state theirs."""

import re
from typing import Literal

from evidence.errors import InputError

type Build = Literal["NCBI36", "GRCh37", "GRCh38"]

BUILD_PATTERNS: dict[Build, str] = {
    "NCBI36": "ncbi36|hg18|b36|build36",
    "GRCh37": "grch37|hg19|b37|build37",
    "GRCh38": "grch38|hg38|b38|build38",
}
BUILDS_BY_CHROMOSOME_1_LENGTH: dict[int, Build] = {
    247_249_719: "NCBI36",
    249_250_621: "GRCh37",
    248_956_422: "GRCh38",
}


def parse_build(text: str) -> Build:
    """Return the canonical name of a build given as `GRCh38`, `hg38`, `b38` or `38`."""
    for build, pattern in BUILD_PATTERNS.items():
        if re.fullmatch(rf"({pattern}|{build[-2:]})(\.p\d+)?", text.strip().lower()):
            return build
    raise InputError(f"Unknown genome build {text[:40]!r}. Use one of {', '.join(BUILD_PATTERNS)}.")


def find_build(text: str) -> Build | None:
    """Return the build that a column name or file name mentions, if it mentions exactly one."""
    builds = [
        build
        for build, pattern in BUILD_PATTERNS.items()
        if re.search(rf"(?:(?<![a-z0-9])|(?<=build)|(?<=pos)|(?<=bp))({pattern})(?![a-z0-9])", text.lower())
    ]
    return builds[0] if len(builds) == 1 else None
