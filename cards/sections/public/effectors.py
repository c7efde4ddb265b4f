"""From a metabolite to the genes that may control its level."""

from collections.abc import Iterator
from dataclasses import dataclass

from cards.formatting import format_list, format_probability
from cards.model import Line
from cards.public_results import PublicResults
from cards.sections.citations import cite_line, describe_failure
from cards.sections.public.phrases import cite_retrieved
from evidence.results.public import GenePrediction

MIN_NOMINATION_SCORE = 0.5
"""The locus-to-gene score from which a gene is more likely than not to be the causal one."""
MAX_LISTED_EFFECTORS = 10


@dataclass(frozen=True)
class Effector:
    gene: GenePrediction
    variant: str
    study_id: str


def list_effectors(results: PublicResults) -> list[Effector]:
    """Return the best-scoring gene of each of a metabolite's loci, strongest locus first."""
    effectors: dict[str, Effector] = {}
    loci = None if results.is_protein else results.exposure_loci
    for credible_set in loci.credible_sets if loci else []:
        gene = max(credible_set.genes, key=lambda gene: gene.score, default=None)
        if gene and gene.score >= MIN_NOMINATION_SCORE:
            lead = credible_set.lead
            variant = next(iter(credible_set.lead_rsids), lead.id if lead else credible_set.id)
            effectors.setdefault(gene.gene_id, Effector(gene, variant, credible_set.study_id))
    return list(effectors.values())


def summarise_effectors(results: PublicResults) -> Line:
    if symbols := [effector.gene.symbol for effector in list_effectors(results)]:
        text = f"Effector genes, by Open Targets locus-to-gene: {format_list(symbols, max_items=5)}."
    else:
        text = "No source names an effector gene."
    return cite_line(results, text, "exposure_loci.credible_sets")


def describe_effectors(results: PublicResults) -> Iterator[Line]:
    if results.is_protein:
        return
    if effectors := list_effectors(results):
        text = "locus-to-gene predictions. A nomination is not evidence that the gene causes the disease."
        yield cite_retrieved(results, "exposure_loci", text, "credible_sets")
    else:
        yield summarise_effectors(results)
    for effector in effectors[:MAX_LISTED_EFFECTORS]:
        text = (
            f"{effector.gene.symbol}: locus-to-gene score {format_probability(effector.gene.score)} at "
            f"{effector.variant} in {effector.study_id}."
        )
        yield cite_line(results, text, "exposure_loci.credible_sets")
    yield from describe_failure(results, "enzymes", "Enzymes")
    if enzymes := results.enzymes:
        names = [f"{each.symbol or each.gene_id} ({', '.join(each.roles)})" for each in enzymes.enzymes]
        if names:
            text = (
                f"its enzymes and transporters, as background and not as nominations: {format_list(names)}."
            )
        elif enzymes.metabolite_ids:
            text = "no gene is listed for its reactions."
        else:
            text = "no metabolite matches the chemical ids that were found."
        yield cite_retrieved(results, "enzymes", text, "enzymes")
    elif "enzymes" not in results.calls and results.names.failures:
        yield cite_line(results, "Enzymes: not fetched, and a chemical id lookup FAILED.", "names.failures")
