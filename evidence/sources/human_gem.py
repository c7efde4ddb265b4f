"""The enzymes and transporters of a metabolite in Human-GEM, which is downloaded on first use."""

import csv
import io
import re
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

from evidence.results.public import Enzymes, Metabolite, Provenance
from evidence.sources.client import SourceClient
from evidence.sources.concurrency import start_task
from evidence.sources.parsing import set_release
from evidence.sources.registry import HUMAN_GEM, HUMAN_GEM_VERSION
from evidence.sources.transport import MAX_RESPONSE_BYTES, Request

MODEL_PATH = "/Human-GEM.yml"

# A YAML parser takes seconds on this file of 8 MB, and only four fields of a few reactions are needed.
_REACTION_START_PATTERN = re.compile(r"- id: [\"']?MAR\d+")
_COEFFICIENT_PATTERN = re.compile(r"- [\"']?(MAM\d+)[a-z]+[\"']?: (\S+)")
_LOWER_BOUND_PATTERN = re.compile(r"- lower_bound: (\S+)")
_GENE_PATTERN = re.compile(r"ENSG\d{11}")


def fetch_enzymes(client: SourceClient, metabolite: Metabolite) -> Enzymes:
    """Return the genes of the reactions of a metabolite, which is matched by ChEBI or PubChem id."""
    identifiers = {*metabolite.chebi_ids, *map(str, metabolite.pubchem_ids)}

    def fetch_file[T](path: str, parse_text: Callable[[str], T]) -> T:
        request = Request(HUMAN_GEM, path, is_recorded=False, max_bytes=MAX_RESPONSE_BYTES)
        return client.fetch_response(request, lambda response: parse_text(response.body.decode()))

    def extract_enzymes() -> dict[str, Any]:
        reactions = start_task(fetch_file, MODEL_PATH, _split_reactions)
        symbols = start_task(fetch_file, "/genes.tsv", _parse_symbols)
        metabolite_ids = fetch_file("/metabolites.tsv", lambda text: _find_metabolite_ids(text, identifiers))
        enzymes = _list_enzymes(reactions.result(), metabolite_ids, symbols.result())
        return {"metabolite_ids": sorted(metabolite_ids), "enzymes": enzymes}

    def parse(fields: Any, provenance: Provenance) -> Enzymes:
        return Enzymes(provenance=set_release(provenance, HUMAN_GEM_VERSION), **fields)

    request = Request(HUMAN_GEM, MODEL_PATH, selector=",".join(sorted(identifiers)))
    return client.fetch_extract(request, extract_enzymes, parse)


def _read_table(text: str) -> list[dict[str, str]]:
    try:
        rows = list(csv.DictReader(io.StringIO(text, newline=""), delimiter="\t"))
    except csv.Error as error:
        raise ValueError("text is not a tab-separated table") from error
    if not rows:
        raise ValueError("the table has no rows")
    return rows


def _parse_symbols(text: str) -> dict[str, str]:
    return {row["genes"]: row["geneSymbols"] for row in _read_table(text)}


def _find_metabolite_ids(text: str, identifiers: set[str]) -> set[str]:
    return {
        row["metsNoComp"]
        for row in _read_table(text)
        if not identifiers.isdisjoint(re.split(r"[;\s]+", f"{row['metChEBIID']};{row['metPubChemID']}"))
    }


def _split_reactions(text: str) -> list[str]:
    _, section = text.split("\n- reactions:", 1)
    section, _ = section.split("\n- genes:", 1)
    reactions = _REACTION_START_PATTERN.split(section)[1:]
    if not (reactions and _COEFFICIENT_PATTERN.search(section)):
        raise ValueError("the model has no reactions in the expected layout")
    return reactions


def _list_enzymes(
    reactions: list[str], metabolite_ids: set[str], symbols: dict[str, str]
) -> list[dict[str, Any]]:
    roles: defaultdict[str, set[str]] = defaultdict(set)
    reaction_counts: Counter[str] = Counter()
    for reaction in reactions:
        if not any(metabolite_id in reaction for metabolite_id in metabolite_ids):
            continue
        coefficients = [
            float(value) for name, value in _COEFFICIENT_PATTERN.findall(reaction) if name in metabolite_ids
        ]
        reaction_roles = {"consumes" if coefficient < 0 else "produces" for coefficient in coefficients}
        if len(reaction_roles) == 2:
            reaction_roles = {"transports"}
        elif reaction_roles and float(_LOWER_BOUND_PATTERN.findall(reaction)[0]) < 0:
            reaction_roles = {"consumes", "produces"}
        gene_rule = re.split(r"\n\s*- ", reaction.partition("gene_reaction_rule:")[2], maxsplit=1)[0]
        for gene_id in set(_GENE_PATTERN.findall(gene_rule)) if reaction_roles else ():
            roles[gene_id] |= reaction_roles
            reaction_counts[gene_id] += 1
    return [
        {
            "gene_id": gene_id,
            "symbol": symbols.get(gene_id) or None,
            "roles": sorted(roles[gene_id]),
            "reaction_count": count,
        }
        for gene_id, count in sorted(reaction_counts.items(), key=lambda item: (-item[1], item[0]))
    ]
