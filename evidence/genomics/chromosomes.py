"""One spelling for each chromosome."""

import re

PRIMARY_CHROMOSOMES = (*map(str, range(1, 23)), "X", "Y", "MT")
PLINK_CHROMOSOME_NAMES = {
    "23": "X",
    "24": "Y",
    "25": "X",
    "XY": "X",
    "PAR1": "X",
    "PAR2": "X",
    "26": "MT",
    "M": "MT",
}


def normalise_chromosome(name: str) -> str:
    """Return the canonical spelling of `name`: `chr7` and `07` are `7`, and PLINK's `23` is `X`."""
    stripped_name = re.sub(r"^(CHR)?0*(?=.)", "", name.strip().upper())
    return PLINK_CHROMOSOME_NAMES.get(stripped_name, stripped_name)
