"""The variants of an LD matrix, from its labels, a .bim, a list of ids or a table.

Each is returned as `Associations` whose `effect_allele` is the allele that r counts.
"""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from evidence.errors import InputError
from evidence.genomics.associations import Associations, create_associations
from evidence.genomics.chromosomes import normalise_chromosome
from evidence.genomics.regions import MAX_POSITION
from evidence.io.ld.alignment import MAX_LD_VARIANTS, check_ld_size
from evidence.io.summary_statistics import columns
from evidence.io.summary_statistics.layout import MARKER_PATTERN
from evidence.io.summary_statistics.table_source import open_decompressed
from evidence.typing import Bools

MAX_TEXT_LINE_BYTES = 1 << 20
BIM_HEADER = ["CHR", "SNP", "CM", "BP", "A1", "A2"]
ALLELE = r"([ACGT]+|TRUE)"
# TwoSampleMR and ieugwasr write rs1_A_G for correlations that count A. chr1_100_A_G is only an id.
ORIENTED_LABEL = re.compile(rf"(?!\w{{1,5}}_\d+_[A-Z]+_[A-Z]+$)(.+)_{ALLELE}_{ALLELE}", re.IGNORECASE)
MARKER_ALLELES = re.compile(r"\w+[:_]\d+[:_]([ACGT]+)[:_]([ACGT]+)(?:$|[:_])", re.IGNORECASE)


@dataclass(frozen=True)
class VariantList:
    variants: Associations
    is_oriented: Bools
    """Whether `effect_allele` is known to be the counted allele, and not merely one of the two."""
    ids: list[list[str]]
    """Every id of each variant, for matching to the labels of a matrix."""


def read_cells(path: Path) -> list[list[str]]:
    """Return the cells of each line of a small delimited file."""
    rows: list[list[str]] = []
    with open_decompressed(path) as stream:
        while raw_line := stream.readline(MAX_TEXT_LINE_BYTES):
            line = raw_line.decode("utf-8-sig", errors="replace").rstrip().replace('"', "")
            if not line or line.startswith("##"):
                continue
            if not rows:
                delimiter = next((candidate for candidate in "\t;," if candidate in line), None)
            rows.append((line.replace(",", ".") if delimiter == ";" else line).split(delimiter))
            check_ld_size(max(len(rows), len(rows[-1])) - 1, path.name)
    if not rows:
        raise InputError(f"{path.name} is empty.")
    return rows


def parse_labels(labels: list[str], source: str) -> VariantList:
    matches = [ORIENTED_LABEL.fullmatch(label) for label in labels]
    ids = [[match[1] if match else label] for label, match in zip(labels, matches, strict=True)]
    alleles = [(match[2], match[3]) if match else None for match in matches]
    return _create_variant_list(ids, alleles, source)


def read_variant_list(path: Path, allele_column: str | None) -> VariantList:
    if not path.is_file():
        raise InputError(f"The LD variants file {path} does not exist.")
    rows = [[cell.strip() for cell in row] for row in read_cells(path)]
    if any(len(row) != len(rows[0]) for row in rows):
        raise InputError(f"{path.name} has rows with different numbers of columns.")
    is_bim = len(rows[0]) == len(BIM_HEADER) and rows[0][3].isdecimal()
    names = BIM_HEADER if is_bim else rows[0]
    header = columns.Header(path.name, {name: name for name in names})
    id_columns = header.find_all(columns.VARIANT_SPELLINGS)
    if len(names) == 1:
        return parse_labels([row[0] for row in rows[len(id_columns) :]], path.name)
    records = [dict(zip(names, row, strict=True)) for row in rows[0 if is_bim else 1 : MAX_LD_VARIANTS + 1]]
    chromosome, position = (header.find(columns.SPELLINGS[role]) for role in ("chromosome", "position"))
    ids = [[record[name] for name in id_columns] for record in records]
    if chromosome and position:
        for record, variant_ids in zip(records, ids, strict=True):
            variant_ids.insert(len(id_columns), f"{record[chromosome]}:{record[position]}")
    elif not id_columns:
        raise InputError(f"{path.name} has no column of variant ids, such as rsid, and no positions.")
    counted, other = _find_allele_columns(header, allele_column)
    alleles = [(record[counted], record[other]) if counted and other else None for record in records]
    ref = header.find("REF")
    return _create_variant_list(
        ids,
        alleles,
        path.name,
        has_position_columns=bool(chromosome and position),
        reference_allele=[record[ref] for record in records] if ref else "",
    )


def _find_allele_columns(header: columns.Header, allele_column: str | None) -> tuple[str | None, str | None]:
    """Return the columns of the counted allele and of the other."""
    default_spellings = f"ld_effect_allele counted_allele {columns.EFFECT_ALLELE_SPELLINGS} ALLELE1 A1 ALT"
    counted = header.find(columns.normalise_header(allele_column) if allele_column else default_spellings)
    key = columns.normalise_header(counted or "")
    partners = f"{columns.PARTNER_SPELLINGS.get(key, '')} {key.replace('effect', 'other')}"
    partners += (
        f" {key.replace('a1', 'a2')} {columns.OTHER_ALLELE_SPELLINGS} {columns.EFFECT_ALLELE_SPELLINGS}"
    )
    other = next((name for name in header.find_all(partners) if name != counted), None)
    if allele_column and not (counted and other):
        raise InputError(
            f"{header.file_name} needs the column {allele_column!r} and a column for the other allele. "
            f"It has {', '.join(list(header.aliases)[:20])}."
        )
    return counted, other


def _create_variant_list(
    ids: list[list[str]],
    alleles: list[tuple[str, str] | None],
    source: str,
    has_position_columns: bool = False,
    **fields: Any,
) -> VariantList:
    records = []
    for variant_ids, counted_alleles in zip(ids, alleles, strict=True):
        rsid = _match_first(r"(?i)rs(\d{1,11})(?!\d)", variant_ids)
        marker = _match_first(MARKER_PATTERN, variant_ids[-1:] if has_position_columns else variant_ids)
        marker_alleles = _match_first(MARKER_ALLELES, variant_ids)
        records.append(
            (
                variant_ids[0][:80],
                int(rsid[1]) if rsid else 0,
                normalise_chromosome(marker["chromosome"]) if marker else "",
                min(int(marker["position"]), MAX_POSITION) if marker else 0,
                *(
                    counted_alleles
                    or ((marker_alleles[2], marker_alleles[1]) if marker_alleles else ("", ""))
                ),
            )
        )
    names = ("name", "rsid", "chromosome", "position", "effect_allele", "other_allele")
    fields |= {name: [record[index] for record in records] for index, name in enumerate(names)}
    variants = create_associations(len(records), source=source, **fields)
    return VariantList(variants, np.array([pair is not None for pair in alleles], bool), ids)


def _match_first(pattern: str | re.Pattern[str], texts: list[str]) -> re.Match[str] | None:
    return next(filter(None, (re.match(pattern, text) for text in texts)), None)
