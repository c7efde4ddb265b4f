"""Reads a table that describes studies, one a row, as published beside a file of several GWAS."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from evidence.errors import InputError
from evidence.io.summary_statistics.columns import SPELLINGS, Header
from evidence.io.summary_statistics.table_source import open_table_source

ID_SPELLINGS = "id study_id study_accession accession phenocode"
TEXT_SPELLINGS = {
    "label": "trait phenotype label",
    "ancestry": "ancestry population",
    "citation": "author citation",
}
COUNT_SPELLINGS = {"n": SPELLINGS["n"], "cases": f"{SPELLINGS['case_count']} ncase cases"}


def read_study_metadata(paths: list[Path]) -> dict[str, dict[str, Any]]:
    """Return settings of `studies.toml` by study id, from the first rows of each table with ids and case
    counts.
    """
    studies: dict[str, dict[str, Any]] = {}
    for path in paths:
        with suppress(InputError):
            source = open_table_source(path)
            header = Header(path.name, {name: name for name in source.names})
            if not ((id_column := header.find(ID_SPELLINGS)) and header.find(COUNT_SPELLINGS["cases"])):
                continue
            for key, spellings in (TEXT_SPELLINGS | COUNT_SPELLINGS).items():
                cells = source.get_sample(column) if (column := header.find(spellings)) else []
                for study_id, cell in zip(source.get_sample(id_column), cells, strict=False):
                    value = cell[:200] if key in TEXT_SPELLINGS else cell.isdecimal() and int(cell)
                    if value:
                        studies.setdefault(study_id, {}).setdefault(key, value)
    return studies
