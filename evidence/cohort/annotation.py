"""Molecule annotation: aliases, gene positions and tractability."""

import re

import numpy as np

from evidence.cohort.assays import AssayTable
from evidence.cohort.protocols import Gene
from evidence.cohort.table_join import CohortFiles
from evidence.errors import InputError
from evidence.genomics.chromosomes import PRIMARY_CHROMOSOMES
from evidence.io.genotypes.contigs import normalise_contig
from evidence.io.tables.batch import TableBatch
from evidence.io.tables.reader import TableFile

ALIAS_COLUMNS = (
    *("symbol", "gene_symbol", "gene", "gene_name", "hgnc_symbol", "EntrezGeneSymbol", "Assay", "Target"),
    *("uniprot", "uniprot_id", "uniprot_accession", "OlinkID", "SeqId"),
    *("synonyms", "synonym", "aliases", "alias"),
)
CHROM_COLUMNS = ("chrom", "chr", "chromosome", "chromosome_name", "gene_chrom", "gene_chr", "seqname")
START_COLUMNS = ("start", "gene_start", "start_position", "tx_start", "tss", "pos", "position")
END_COLUMNS = ("end", "gene_end", "end_position", "tx_end", "stop")
MAX_POSITION = 10**12
MAX_NAME_CANDIDATES = 30

Locus = tuple[str, int, int]


def read_genes(files: CohortFiles, proteins: AssayTable) -> dict[str, Gene]:
    """Return genes by protein. A protein with rows on several chromosomes (a complex) gets no position."""
    aliases = {name: list(proteins.aliases.get(name, [])) for name in proteins.names}
    loci: dict[str, list[Locus]] = {}
    section = files.config.annotation
    if table := files.open_table("annotation", section):
        rows = table.read_columns()
        configured_aliases = [
            table.require_column(name, setting="annotation.aliases") for name in section.aliases or []
        ]
        columns = (
            configured_aliases
            if section.aliases is not None
            else [*filter(None, map(table.find_column, ALIAS_COLUMNS))]
        )
        alias_values = [rows.read_text(column).tolist() for column in columns]
        row_loci = _read_loci(files, rows)
        for protein, row_indices in _match_protein_rows(rows, section.name, aliases).items():
            aliases[protein] += [column[row] for row in row_indices for column in alias_values]
            loci[protein] = [locus for row in row_indices if (locus := row_loci[row])]
    genes = {name: _make_gene(name, aliases[name], loci.get(name, [])) for name in proteins.names}
    return {name: gene for name, gene in genes.items() if gene.aliases or gene.chrom}


def read_targetability(files: CohortFiles) -> dict[str, dict[str, float | str]]:
    section = files.config.targetability
    table = files.open_table("targetability", section)
    if table is None:
        return {}
    key = (
        table.resolve_column(section.name, "molecule", "protein", setting="targetability.name")
        or table.find_index_column()
    )
    key = key or table.require_column("molecule", setting="targetability.name")
    rows = table.read_columns()
    molecules = rows.read_text(key).tolist()
    attributes: dict[str, dict[str, float | str]] = {molecule: {} for molecule in molecules if molecule}
    for column in table.names:
        if column in (key, table.find_index_column()):
            continue
        numbers = rows.try_read_numbers(column)
        values = rows.read_text(column) if numbers is None else numbers
        is_observed = values != "" if numbers is None else np.isfinite(numbers)
        for row in np.flatnonzero(is_observed):
            if molecules[row]:
                attributes[molecules[row]][column] = values[row].item()
    return attributes


def _match_protein_rows(
    rows: TableBatch[TableFile], configured: str | None, aliases: dict[str, list[str]]
) -> dict[str, list[int]]:
    """Match on the `configured` column, or else on the one that names the most proteins."""

    def match_column(column: str) -> dict[str, list[int]]:
        by_name: dict[str, list[int]] = {}
        for row, name in enumerate(rows.read_text(column).tolist()):
            if name:
                by_name.setdefault(name.casefold(), []).append(row)
        return {
            protein: by_name[name.casefold()]
            for protein, alias_values in aliases.items()
            for name in (*alias_values, protein)
            if name.casefold() in by_name
        }

    table = rows.file
    columns = (
        [table.require_column(configured, setting="annotation.name")]
        if configured
        else table.names[:MAX_NAME_CANDIDATES]
    )
    best = max(map(match_column, columns), key=len)
    if not best:
        raise InputError(
            f"{table.path.name} names none of the proteins. Set `annotation.name` in the cohort's TOML to "
            "the column that holds their names as the table of proteins spells them."
        )
    return best


def _read_loci(files: CohortFiles, rows: TableBatch[TableFile]) -> list[Locus | None]:
    section, table = files.config.annotation, rows.file
    chrom = table.resolve_column(section.chrom, *CHROM_COLUMNS, setting="annotation.chrom")
    start = table.resolve_column(section.start, *START_COLUMNS, setting="annotation.start")
    if chrom is None and start is None:
        files.add_note(f"{table.path.name} gives no gene positions. To map them, set `annotation.chrom`.")
        return [None] * len(rows)
    chrom = chrom or table.require_column("chrom", setting="annotation.chrom")
    start = start or table.require_column("start", setting="annotation.start")
    end = table.resolve_column(section.end, *END_COLUMNS, setting="annotation.end") or start
    first, last = rows.read_numbers(start), rows.read_numbers(end)
    low, high = np.fmin(first, last), np.fmax(first, last)
    if np.any(np.isfinite(low) & (low != np.rint(low))):
        raise InputError(f"{table.describe_column(start)} has fractions. Give positions in base pairs.")
    return [
        (normalise_contig(name), int(left), int(right))
        if name and 0 <= left <= right < MAX_POSITION
        else None
        for name, left, right in zip(rows.read_text(chrom).tolist(), low, high, strict=True)
    ]


def _make_gene(name: str, cells: list[str], loci: list[Locus]) -> Gene:
    parts = (part.strip() for cell in cells for part in re.split(r"[|;,]", cell))
    aliases = tuple(dict.fromkeys(part for part in parts if part and part != name))
    # An alternate contig repeats a gene of the primary assembly, as Y repeats a pseudoautosomal gene of X.
    loci = [locus for locus in loci if locus[0] in PRIMARY_CHROMOSOMES and locus[0] != "Y"] or loci
    if len({chrom for chrom, _, _ in loci}) != 1:
        return Gene(aliases, None, None, None)
    return Gene(aliases, loci[0][0], min(start for _, start, _ in loci), max(end for _, _, end in loci))
