"""A table of genes and their positions, such as an Ensembl BioMart export or an assay's protein map."""

import re
import zipfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from evidence.errors import InputError
from evidence.genomics.regions import CHROMOSOMES_BY_CODE, MAX_POSITION, Region, get_chromosome_code
from evidence.io.atomic_write import replace_atomically
from evidence.io.summary_statistics.cache import get_cache_path
from evidence.io.summary_statistics.columns import Header
from evidence.io.summary_statistics.table_source import open_table_source

MAX_GENE_ROWS = 1_000_000
MAX_NAME_LENGTH = 40
SPELLINGS = {
    "symbol": "symbol hgnc_symbol gene_symbol gene_name external_gene_name gene name",
    "ensembl_id": "ensgene ensembl_id ensembl_gene_id gene_stable_id gene_id",
    "chromosome": "chr chrom chromosome chromosome_name Chromosome/scaffold_name seqname seqnames",
    "start": "start gene_start start_position Gene_start_(bp) tx_start",
    "end": "end gene_end end_position Gene_end_(bp) tx_end stop",
    "strand": "strand",
    "biotype": "biotype gene_biotype gene_type",
}
ALIAS_SPELLINGS = "uniprot uniprot_id uniprot_accession UniProtKB/Swiss-Prot_ID OlinkID SeqId Assay"
STRANDS = {"1": 1, "+": 1, "+1": 1, "-1": -1, "-": -1}


@dataclass(frozen=True)
class Gene:
    """`strand` is 1, -1, or 0 if unknown. In a table without biotypes every gene is protein coding."""

    symbol: str
    ensembl_id: str
    region: Region
    strand: int
    is_protein_coding: bool


class GeneTable:
    """Genes on the primary chromosomes, in order of position."""

    def __init__(self, arrays: dict[str, Any]) -> None:
        self._arrays = arrays

    def __len__(self) -> int:
        return len(self._arrays["start"])

    def find_gene(self, name: str) -> Gene | None:
        """Find by symbol, Ensembl id, UniProt accession or assay id, in any letter case.

        A symbol outranks another gene's alias, and a protein-coding gene outranks others. A name that is
        still left on several chromosomes finds nothing; a pseudoautosomal gene is returned on X.
        """
        keys, key = self._arrays["keys"], _normalise_name(name).encode()
        if not key or len(key) > keys.itemsize:
            return None
        rows = self._arrays["key_rows"][np.searchsorted(keys, key) : np.searchsorted(keys, key, side="right")]
        genes = [self._get_gene(row) for row in rows.tolist()]
        genes = [gene for gene in genes if gene.symbol.upper().encode() == key] or genes
        genes = [gene for gene in genes if gene.is_protein_coding] or genes
        genes = [gene for gene in genes if gene.region.chromosome != "Y"] or genes
        if len({gene.region.chromosome for gene in genes}) != 1:
            return None
        return max(genes, key=lambda gene: gene.region.end - gene.region.start)

    def list_genes(self, region: Region) -> list[Gene]:
        """Return the genes that overlap `region`."""
        arrays = self._arrays
        overlaps = arrays["chromosome"] == get_chromosome_code(region.chromosome)
        overlaps &= (arrays["start"] <= region.end) & (arrays["end"] >= region.start)
        return [self._get_gene(row) for row in np.flatnonzero(overlaps).tolist()]

    def _get_gene(self, row: int) -> Gene:
        arrays = self._arrays
        chromosome = str(CHROMOSOMES_BY_CODE[arrays["chromosome"][row]])
        return Gene(
            symbol=arrays["symbol"][row].decode(),
            ensembl_id=arrays["ensembl_id"][row].decode(),
            region=Region(chromosome, int(arrays["start"][row]), int(arrays["end"][row])),
            strand=int(arrays["strand"][row]),
            is_protein_coding=bool(arrays["is_protein_coding"][row]),
        )


def read_gene_table(path: Path, cache_directory: Path | None = None) -> GeneTable:
    """With `cache_directory`, parse the table only if it has changed or its cache is damaged."""
    if not path.is_file():
        raise InputError(f"The gene table {path} does not exist.")
    if cache_directory is None:
        return GeneTable(_parse_gene_table(path))
    cache_path = get_cache_path(cache_directory, path, "genes").with_suffix(".npz")
    with (
        suppress(OSError, ValueError, EOFError, RuntimeError, zipfile.BadZipFile),
        np.load(cache_path) as stored,
    ):
        return GeneTable(dict(stored))
    arrays = _parse_gene_table(path)
    with replace_atomically(cache_path) as temporary_path, temporary_path.open("wb") as file:
        np.savez(file, **arrays)
    return GeneTable(arrays)


def _normalise_name(name: str) -> str:
    key = name.strip().upper()
    return key.partition(".")[0] if key.startswith("ENSG") else key


def _read_columns(path: Path) -> tuple[dict[str, list[str]], list[list[str]]]:
    """Return the column of each role, blank if absent, and the columns of aliases."""
    source = open_table_source(path)
    header = Header(path.name, {name: name for name in source.names})
    roles = {role: header.find(spellings) for role, spellings in SPELLINGS.items()}
    for role in ("chromosome", "start", "end", "symbol"):
        if not roles[role] and not (role == "symbol" and roles["ensembl_id"]):
            raise InputError(
                f"{path.name} has no column named any of {', '.join(SPELLINGS[role].split()[:3])}. "
                "A gene table needs a symbol or Ensembl id, a chromosome, a start and an end."
            )
    alias_columns = header.find_all(ALIAS_SPELLINGS)
    cells: dict[str, list[str]] = {name: [] for name in [*roles.values(), *alias_columns] if name}
    row_count = 0
    for columns in source.map_batches(dict.fromkeys(cells, pa.string()), dict):
        for name, values in cells.items():
            values += [(text or "").strip() for text in columns[name].cast(pa.string()).to_pylist()]
            row_count = len(values)
        if row_count > MAX_GENE_ROWS:
            raise InputError(f"{path.name} is past the limit of {MAX_GENE_ROWS:,} rows. Keep one per gene.")
    by_role = {role: cells[name] if name else [""] * row_count for role, name in roles.items()}
    if strand_column := roles["strand"]:  # the text reader takes "-" for a missing value
        has_plus_signs = "+" in cells[strand_column] or "1" not in cells[strand_column]
        by_role["strand"] = [text or ("-" if has_plus_signs else "") for text in cells[strand_column]]
    return by_role, [cells[name] for name in alias_columns]


def _parse_gene_table(path: Path) -> dict[str, Any]:
    columns, alias_columns = _read_columns(path)
    codes = {name: get_chromosome_code(name) for name in set(columns["chromosome"])}
    names_by_gene: dict[tuple[Any, ...], list[str]] = {}
    for symbol, ensembl_id, chromosome, start, end, strand, biotype, *aliases in zip(
        *columns.values(), *alias_columns, strict=True
    ):
        first, last = _parse_position(start), _parse_position(end)
        if codes[chromosome] and 0 <= first <= last and (symbol or ensembl_id):
            labels = [
                text[:MAX_NAME_LENGTH].encode()
                for text in (symbol or ensembl_id, _normalise_name(ensembl_id))
            ]
            gene = (
                codes[chromosome],
                first,
                last,
                *labels,
                STRANDS.get(strand, 0),
                biotype in ("", "protein_coding"),
            )
            split_aliases = [alias for text in aliases for alias in re.split(r"[;,| ]", text)]
            names_by_gene.setdefault(gene, []).extend([symbol, ensembl_id, *split_aliases])
    if not names_by_gene:
        raise InputError(f"{path.name} has no gene with a position on a primary chromosome.")
    genes = sorted(names_by_gene)
    keys = [
        (key[:MAX_NAME_LENGTH].encode(), row)
        for row, gene in enumerate(genes)
        for key in set(map(_normalise_name, names_by_gene[gene]))
        if key
    ]
    key_names, key_rows = (np.array(values) for values in zip(*keys, strict=True))
    order = np.argsort(key_names, kind="stable")
    fields = ("chromosome", "start", "end", "symbol", "ensembl_id", "strand", "is_protein_coding")
    arrays = {name: np.array(values) for name, values in zip(fields, zip(*genes, strict=True), strict=True)}
    return arrays | {"keys": key_names[order], "key_rows": key_rows[order]}


def _parse_position(text: str) -> int:
    """Return -1 for text that is not a position."""
    try:
        return min(int(float(text)), MAX_POSITION)
    except ValueError, OverflowError:
        return -1
