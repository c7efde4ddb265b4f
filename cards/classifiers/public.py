"""State and verdict from the public sources: the two-sample rules, then checks against other sources.

Drugs, clinical precedence and literature are never read.
"""

from dataclasses import dataclass
from typing import Any

from cards.classifiers.two_sample import MIN_POSTERIOR, MULTI_VARIANT_P, classify_pair
from cards.model import Classification, Direction, EstimateStatus
from cards.public_results import PublicResults
from evidence.results import two_sample
from evidence.results.public import PublishedColocalisation
from evidence.results.public_analysis import CredibleSetColocalisation

ESTIMATE_TOOLS = (
    "outcome_file",
    "harmonisation",
    "studies",
    "instruments",
    "mr",
    "directionality",
    "signals",
)
CHECK_TOOLS = ("set_coloc", "published_coloc", "neighbours", "pair_evidence")
"""A positive verdict needs each of these that applies."""
STATE_TOOLS = ("candidates", "outcome_studies", "mr", "published_mr")
READ_TOOLS = ("candidates", "outcome_studies", *ESTIMATE_TOOLS, *CHECK_TOOLS)
MAX_CONTRADICTING_H4 = 0.5
MAX_CONFLICT_FRACTION = 0.25
"""Of the colocalised loci. Open Targets averages the sign over a set, so one locus of many may differ."""
MIN_SIGN_AVERAGE = 0.5


@dataclass(frozen=True)
class SignComparison:
    """How many instruments' Wald ratios have the sign of Open Targets' own colocalisation, or lack it."""

    agreeing_count: int
    conflicting_count: int

    @property
    def is_conflicting(self) -> bool:
        return self.conflicting_count > MAX_CONFLICT_FRACTION * (self.agreeing_count + self.conflicting_count)


def classify_state(results: PublicResults) -> EstimateStatus:
    """Whether an estimate exists. Instruments and outcome studies are known: without them no card is made."""
    if results.mr:
        return EstimateStatus(state="A", rule="estimate_exists", read=("mr",))
    if results.published_estimates:
        return EstimateStatus(state="A", rule="published_estimate_exists", read=STATE_TOOLS)
    if not (results.candidates and results.candidates.credible_set_ids):
        return EstimateStatus(state="C", rule="no_usable_instrument", read=STATE_TOOLS)
    if not results.eligible_studies:
        return EstimateStatus(state="C", rule="no_outcome_study", read=STATE_TOOLS)
    return EstimateStatus(state="B", rule="no_estimate", read=STATE_TOOLS)


def classify_public_pair(results: PublicResults) -> Classification:
    if gap := _explain_gap(results):
        return _abstain(*gap)
    if failed := _classify_failure(results, ESTIMATE_TOOLS):
        return failed
    if results.pair is None:
        return _abstain(
            "no_indexed_file", "Instruments exist, but no outcome study tried has an indexed file."
        )
    classification = classify_pair(_add_locus_evidence(results, results.pair.evidence))
    classification = classification.model_copy(update={"read": READ_TOOLS})
    if results.mr is None:
        return classification.model_copy(update={"rule": "no_matching_variant"})
    if classification.rule == "colocalisation_untestable":
        return _classify_failure(results, CHECK_TOOLS) or _classify_uncolocalised(results)
    if classification.verdict == "insufficient":
        return classification
    if _has_contradicting_signal(results, is_null=classification.verdict == "no_support"):
        return _abstain("signals_disagree", "The protein's cis signals disagree about its effect.")
    if classification.verdict == "no_support":
        return classification
    return _classify_failure(results, CHECK_TOOLS) or _check_direction(results, classification)


def list_published_colocalisations(results: PublicResults) -> dict[str, PublishedColocalisation]:
    """Return each instrument's best colocalisation with the outcome study that was used, by set id."""
    set_ids = {signal.credible_set_id for signal in results.instrument_signals}
    rows = results.published_coloc.colocalisations if results.published_coloc else []
    return {
        row.credible_set_id: row
        for row in sorted(rows, key=lambda row: row.h4)
        if row.credible_set_id in set_ids and results.studies and row.study_id == results.studies.outcome.file
    }


def list_neighbours(results: PublicResults) -> dict[str, PublishedColocalisation]:
    """Return the other proteins whose cis-pQTL shares the instrument's causal variant, by name."""
    set_ids = {signal.credible_set_id for signal in results.instrument_signals}
    rows = results.neighbours.colocalisations if results.neighbours else []
    by_gene = {
        row.gene_id: row
        for row in sorted(rows, key=lambda row: row.h4)
        if row.credible_set_id in set_ids
        and row.gene_id not in (None, results.names.exposure.id)
        and not row.is_trans
        and row.h4 >= MIN_POSTERIOR
    }
    return {row.gene_symbol or str(row.gene_id): row for row in by_gene.values()}


def compare_signs(results: PublicResults) -> SignComparison:
    published = list_published_colocalisations(results)
    products = [
        row.beta_ratio_sign * signal.wald_ratio.beta
        for signal in results.instrument_signals
        if (row := published.get(signal.credible_set_id))
        and signal.wald_ratio
        and row.h4 >= MIN_POSTERIOR
        and row.beta_ratio_sign is not None
        and abs(row.beta_ratio_sign) >= MIN_SIGN_AVERAGE
    ]
    return SignComparison(sum(value > 0 for value in products), sum(value < 0 for value in products))


def list_burden_directions(results: PublicResults) -> set[Direction]:
    """Return what each rare-variant burden test implies that a drug should do."""
    return {
        "inhibit"
        if (row.direction_on_target == "loss_of_function") == (row.direction_on_trait == "protective")
        else "activate"
        for row in (results.pair_evidence.burden if results.pair_evidence else [])
        if row.direction_on_target and row.direction_on_trait
    }


def _explain_gap(results: PublicResults) -> tuple[str, str] | None:
    """Return the rule and the reason if the sources have no instrument or no outcome study."""
    loci, name = results.exposure_loci, results.question.molecule
    if loci is None:
        return "no_instrument", f"Open Targets lists no measurement of {name}, so there is no instrument."
    noun = "cis-pQTL" if results.is_protein else "locus"
    if not loci.credible_sets:
        return "no_instrument", f"Open Targets has no {noun} for {name}, so there is no instrument."
    if not (results.candidates and results.candidates.credible_set_ids):
        return "no_instrument", f"No {noun} of {name} has a significant effect of known size and sign."
    if not results.eligible_studies:
        return "no_outcome_study", f"Open Targets lists no GWAS of {results.question.outcome} alone."
    return None


def _is_colocalised(results: PublicResults) -> bool:
    """Either colocalisation suffices, unless the other contradicts it."""
    published = next(iter(list_published_colocalisations(results).values()), None)
    computed = results.set_coloc
    if computed and computed.h4 >= MIN_POSTERIOR:
        return published is None or published.h4 >= MAX_CONTRADICTING_H4
    is_contradicted = computed is not None and computed.h3 >= MAX_CONTRADICTING_H4
    return published is not None and published.h4 >= MIN_POSTERIOR and not is_contradicted


def _add_locus_evidence(results: PublicResults, evidence: two_sample.PairEvidence) -> two_sample.PairEvidence:
    """Express a colocalised credible set, and its neighbours, in the types that `classify_pair` reads."""
    if not (results.is_protein and results.mr and _is_colocalised(results)):
        return evidence
    name = results.instrument_signals[0].variant
    signal = two_sample.SignalColocalisation(
        exposure_variant=name, outcome_variant=name, h3=0, h4=1, sign=1 if results.mr.primary.beta > 0 else -1
    )
    neighbours = [
        two_sample.OtherExposure(name=symbol, kind="protein", lead_z=0, has_instrument=True, h3=0, h4=row.h4)
        for symbol, row in list_neighbours(results).items()
    ]
    signals = two_sample.SusieColocalisation(
        variants=1, exposure_signals=[name], outcome_signals=[name], pairs=[signal]
    )
    return evidence.model_copy(
        update={"coloc_susie": signals, "other_exposures": two_sample.OtherExposures(exposures=neighbours)}
    )


def _classify_uncolocalised(results: PublicResults) -> Classification:
    estimates: list[CredibleSetColocalisation | PublishedColocalisation] = [
        *filter(None, [results.set_coloc]),
        *list_published_colocalisations(results).values(),
    ]
    if any(estimate.h4 >= MIN_POSTERIOR for estimate in estimates):
        rule, finding = "colocalisations_disagree", "our colocalisation and Open Targets' disagree"
    elif any(estimate.h3 >= MIN_POSTERIOR for estimate in estimates):
        rule, finding = (
            "distinct_lead_variants",
            "the disease's signal is another variant, which may be in LD",
        )
    else:
        rule, finding = "colocalisation_inconclusive", "a shared causal variant could not be shown"
    return _abstain(rule, f"MR suggests an effect, but {finding}.", leading_alternative="pleiotropy")


def _has_contradicting_signal(results: PublicResults, *, is_null: bool) -> bool:
    """Whether another cis signal has a strong effect, opposite to the instrument's unless that is null."""
    return results.is_protein and any(
        results.mr
        and signal.wald_ratio
        and signal.wald_ratio.p < MULTI_VARIANT_P
        and (is_null or signal.wald_ratio.beta * results.mr.primary.beta < 0)
        for signal in (results.signals.signals if results.signals else [])
    )


def _check_direction(results: PublicResults, classification: Classification) -> Classification:
    """Abstain if two sources disagree on a sign, and give no direction unless a second value confirms it."""
    signals, signs = results.instrument_signals, compare_signs(results)
    if signs.is_conflicting:
        reason = (
            "MR is significant, but its sign contradicts Open Targets' colocalisation of the same studies."
        )
        return _abstain("signs_conflict", reason)
    if any(signal.conflicting_study_ids for signal in signals):
        reason = "MR is significant, but pQTL studies disagree on whether the instrument raises the protein."
        return _abstain("assays_disagree", reason, leading_alternative="measurement_artifact")
    if classification.direction is None:
        return classification
    if list_burden_directions(results) - {classification.direction}:
        caveat = "A rare-variant burden test points the other way, so no direction is given."
    elif not (signs.agreeing_count or all(signal.has_reported_sign for signal in signals)):
        caveat = "No second value confirms the sign, so no direction is given."
    else:
        return classification
    return classification.model_copy(
        update={"direction": None, "reason": f"{classification.reason} {caveat}"}
    )


def _classify_failure(results: PublicResults, tools: tuple[str, ...]) -> Classification | None:
    error = next((results.failures[tool] for tool in tools if tool in results.failures), None)
    return _abstain("failed_check", f"No verdict can rest on a failed step. {error}") if error else None


def _abstain(rule: str, reason: str, **details: Any) -> Classification:
    return Classification(verdict="insufficient", rule=rule, reason=reason, read=READ_TOOLS, **details)
