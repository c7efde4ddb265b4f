"""Flags that qualify a verdict. A raised flag appears on the first screen."""

from collections.abc import Iterator
from dataclasses import dataclass

from cards.formatting import format_count, format_list
from evidence.results.two_sample import PairEvidence

MIN_FREQUENCY_CORRELATION = 0.9
"""Allele frequencies of two studies of one ancestry correlate above about 0.95."""
MAX_REGULATORY_EFFECT_SD = 0.8
"""Per allele. Larger pQTL effects are mostly those of protein-altering variants."""


@dataclass(frozen=True)
class Caveat:
    """`path` is the `tool.field` behind `text`.

    One that is not raised reports a passed or impossible check.
    """

    text: str
    path: str
    is_raised: bool = True


def list_caveats(evidence: PairEvidence) -> Iterator[Caveat]:
    yield _check_sample_overlap(evidence)
    yield _check_ancestry(evidence)
    instruments, exposure = evidence.instruments, evidence.studies.exposure
    if instruments and instruments.mhc_count:
        text = f"{format_count(instruments.mhc_count, 'instrument')} in the MHC, where pleiotropy is common."
        yield Caveat(text, "instruments.mhc_count")
    if exposure.kind == "protein" and instruments and instruments.variants:
        yield _check_assay_binding(evidence)
    if exposure.is_soluble_receptor:
        text = (
            f"{exposure.label} is a receptor. More of its soluble form can mean less signalling, so the sign "
            "does not say whether to inhibit it."
        )
        yield Caveat(text, "studies.exposure.is_soluble_receptor")


def _check_sample_overlap(evidence: PairEvidence) -> Caveat:
    exposure, outcome = evidence.studies.exposure, evidence.studies.outcome
    outcome_cohorts = {cohort.casefold() for cohort in outcome.cohorts}
    path = "studies.outcome.cohorts"
    if shared := [cohort for cohort in exposure.cohorts if cohort.casefold() in outcome_cohorts]:
        text = (
            f"Sample overlap ({format_list(shared)}): it biases weak instruments "
            "towards the confounded estimate."
        )
        return Caveat(text, path)
    if exposure.cohorts and outcome.cohorts:
        return Caveat("Sample overlap: the studies list no cohort in common.", path, is_raised=False)
    return Caveat("Sample overlap: not assessed, because a study lists no cohorts.", path, is_raised=False)


def _check_ancestry(evidence: PairEvidence) -> Caveat:
    first, second = evidence.studies.exposure.ancestry, evidence.studies.outcome.ancestry
    correlation = evidence.harmonisation.frequency_correlation if evidence.harmonisation else None
    if first and second and first.casefold() != second.casefold():
        text = f"Ancestry mismatch ({first} and {second}): LD differs, which distorts colocalisation."
        return Caveat(text, "studies.outcome.ancestry")
    if correlation is not None:
        is_raised = correlation < MIN_FREQUENCY_CORRELATION
        finding = "Possible ancestry mismatch" if is_raised else "Ancestry"
        text = f"{finding}: the studies' allele frequencies correlate at {correlation:.2f}."
        return Caveat(text, "harmonisation.frequency_correlation", is_raised)
    text = f"Ancestry: both studies are {first}." if first and second else "Ancestry: not assessed."
    return Caveat(text, "studies.outcome.ancestry", is_raised=False)


def _check_assay_binding(evidence: PairEvidence) -> Caveat:
    exposure, variants = (
        evidence.studies.exposure,
        evidence.instruments.variants if evidence.instruments else [],
    )
    consequence = "so it may change assay binding as well as abundance."
    if altering := [v.variant for v in variants if v.variant in exposure.protein_altering_variants]:
        return Caveat(f"{format_list(altering)} alters the protein, {consequence}", "instruments.variants")
    largest = max(variants, key=lambda variant: abs(variant.exposure_beta))
    if exposure.unit in (None, "SD") and abs(largest.exposure_beta) > MAX_REGULATORY_EFFECT_SD:
        text = f"{largest.variant} has an effect typical of a protein-altering variant, {consequence}"
        return Caveat(text, "instruments.variants")
    text = (
        "Assay binding: no instrument is listed as protein-altering; variants in LD "
        "with them were not checked."
    )
    return Caveat(text, "instruments.variants", is_raised=False)
