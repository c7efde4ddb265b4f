"""State and verdict from summary statistics. The first rule that fits gives the verdict."""

from statistics import NormalDist
from typing import Any

from cards.classifiers.robust_mr import NOMINAL_P, SIGNIFICANT_P, assess_agreement
from cards.formatting import format_list
from cards.model import Classification, Direction, EstimateStatus, Verdict
from evidence.results.two_sample import Instruments, MrEstimates, PairEvidence, SignalColocalisation

MIN_F = 10
MIN_POSTERIOR = 0.8
"""For a shared causal variant (PP.H4) or for distinct ones (PP.H3), as is conventional."""
MAX_H3_WITHOUT_SHARED_SIGNAL = 0.5
MIN_CONCORDANT_CIS_VARIANTS = 3
MULTI_VARIANT_P = 1e-4
"""Stands in for colocalisation: about the outcome p-value at which a shared variant reaches PP.H4 0.8."""
GENOME_WIDE_Z = 5.45
MAX_EXCLUDED_EFFECT_MULTIPLE = 3
"""An interval that allows this many times the smallest effect of interest is too wide to say "no evidence".
"""
REQUIRED_TOOLS = ("harmonisation", "instruments", "mr", "directionality", "coloc", "other_exposures")
READ_TOOLS = ("studies", *REQUIRED_TOOLS, "coloc_susie")


def classify_state(evidence: PairEvidence) -> EstimateStatus:
    """Whether a causal estimate exists. It never reads colocalisation."""
    if evidence.mr:
        return EstimateStatus(state="A", rule="estimate_exists", read=("instruments", "mr"))
    instruments = evidence.instruments
    if instruments is None or instruments.variants or abs(instruments.lead_z or 0) >= _get_min_z(instruments):
        return EstimateStatus(state="B", rule="no_estimate", read=("harmonisation", "instruments", "mr"))
    return EstimateStatus(state="C", rule="no_usable_instrument", read=("instruments",))


def classify_pair(evidence: PairEvidence) -> Classification:
    for tool in REQUIRED_TOOLS:
        if tool in evidence.failures:
            reason = f"No verdict can rest on a failed step. {evidence.failures[tool]}"
            return _classify("insufficient", "failed_check", reason)
    instruments, mr = evidence.instruments, evidence.mr
    if instruments is None or mr is None:
        return _classify("insufficient", "no_instrument", _explain_missing_instrument(instruments))
    if instruments.mean_f < MIN_F:
        return _classify(
            "insufficient", "weak_instruments", f"The instruments are weak: mean F is under {MIN_F}."
        )
    if evidence.harmonisation and evidence.harmonisation.scope == "cis":
        return _classify_cis(evidence, instruments, mr)
    return _classify_genome_wide(evidence, instruments, mr)


def find_shared_signals(evidence: PairEvidence) -> list[SignalColocalisation]:
    pairs = evidence.coloc_susie.pairs if evidence.coloc_susie else []
    return [pair for pair in pairs if pair.h4 >= MIN_POSTERIOR]


def is_smallest_effect_excluded(evidence: PairEvidence, multiple: float = 1) -> bool:
    """Whether the 95% CI lies within `multiple` times the smallest effect of interest on both sides."""
    bound = multiple * evidence.studies.smallest_effect_per_unit
    return (
        evidence.mr is not None
        and -bound < evidence.mr.primary.ci_low
        and evidence.mr.primary.ci_high < bound
    )


def _classify_cis(evidence: PairEvidence, instruments: Instruments, mr: MrEstimates) -> Classification:
    coloc, exposure, estimate = evidence.coloc, evidence.studies.exposure, mr.primary
    shared_signals = find_shared_signals(evidence)
    is_colocalised = coloc is not None and coloc.h4 >= MIN_POSTERIOR
    h3 = coloc.h3 if coloc else 0.0
    if estimate.p >= NOMINAL_P:
        if is_colocalised or shared_signals:
            reason = "One signal colocalises with the outcome, but the instruments together show no effect."
            return _classify("insufficient", "signals_disagree", reason)
        if h3 >= MAX_H3_WITHOUT_SHARED_SIGNAL and _may_share_secondary_signal(evidence):
            reason = (
                "MR shows no effect, but the outcome has a signal at this locus that a secondary signal of "
                "the exposure may share. Single-variant colocalisation cannot test that."
            )
            return _classify("insufficient", "secondary_signal_possible", reason)
        return _classify_null(evidence)
    if instruments.mhc_count:
        reason = "The locus is in the MHC, where long-range LD prevents attributing a signal to one gene."
        return _classify("insufficient", "mhc", reason, leading_alternative="pleiotropy")
    rivals = [
        other.name
        for other in (evidence.other_exposures.exposures if evidence.other_exposures else [])
        if other.has_instrument and other.h4 >= MIN_POSTERIOR
    ]
    # Beside a stronger outcome signal that the exposure lacks, LD biases MR and leaves false credible sets.
    is_dominated = (
        coloc is not None and h3 >= MIN_POSTERIOR and abs(coloc.exposure_z_at_outcome_lead) < GENOME_WIDE_Z
    )
    is_shared = is_colocalised or (
        not is_dominated and any(signal.sign * estimate.beta > 0 for signal in shared_signals)
    )
    if is_shared and estimate.p < SIGNIFICANT_P:
        support = "MR is significant, and the exposure and the outcome share a causal variant."
    elif h3 < MAX_H3_WITHOUT_SHARED_SIGNAL and _has_concordant_variants(instruments, mr):
        support = (
            f"{len(instruments.variants)} cis variants in low LD agree, and no one of "
            "them carries the result."
        )
    else:
        return _classify_uncolocalised(evidence, rivals, is_shared)
    if _is_reversed(evidence):
        reason = (
            "The variants explain more of the outcome than of the exposure (Steiger), "
            "so another path is likely."
        )
        return _classify("insufficient", "steiger_reversed", reason, leading_alternative="pleiotropy")
    if exposure.gene is None and not exposure.is_locus_chosen:
        reason = (
            "The effect is seen at one locus only, so it may belong to that locus's gene "
            f"and not to {exposure.label}."
        )
        return _classify("insufficient", "single_locus_biomarker", reason, leading_alternative="pleiotropy")
    direction = _get_direction(evidence, estimate.beta)
    if rivals and exposure.kind in ("protein", "expression"):
        reason = (
            f"The outcome's signal also colocalises with {format_list(rivals)}, so the gene is uncertain."
        )
        return _classify(
            "unresolved", "shared_with_neighbour", reason, direction=direction, unresolved_with=rivals
        )
    rule = "cis_mr_colocalises" if is_shared else "cis_variants_agree"
    return _classify("driver", rule, support, direction=direction, alignment="unknown")


def _classify_uncolocalised(evidence: PairEvidence, rivals: list[str], is_shared: bool) -> Classification:
    """MR is at least nominally significant, but nothing shows that LD is not the reason."""
    coloc = evidence.coloc
    if is_shared:
        reason = f"The signals colocalise, but MR is only nominally significant (p above {SIGNIFICANT_P})."
        return _classify("insufficient", "suggestive", reason)
    if coloc is None:
        rule = "colocalisation_untestable"
        reason = "MR suggests an effect, but too few variants are shared to exclude confounding by LD."
    elif coloc.h3 < MIN_POSTERIOR:
        rule = "colocalisation_inconclusive"
        reason = (
            "MR suggests an effect, but colocalisation cannot tell a shared variant from a neighbouring one."
        )
    elif (
        rivals and abs(coloc.exposure_z_at_outcome_lead) < GENOME_WIDE_Z and not find_shared_signals(evidence)
    ):
        reason = (
            "The MR signal comes from LD: the outcome's variant is not this exposure's, and colocalises "
            f"with {format_list(rivals)} instead."
        )
        return _classify("decoy", "neighbour_colocalises", reason, mechanism="pleiotropy")
    else:
        rule = "distinct_lead_variants"
        reason = (
            "MR suggests an effect, but the two traits' lead signals differ. That fits confounding by LD, "
            "and also a locus with several causal variants."
        )
    return _classify("insufficient", rule, reason, leading_alternative="pleiotropy")


def _classify_genome_wide(
    evidence: PairEvidence, instruments: Instruments, mr: MrEstimates
) -> Classification:
    if mr.weighted_median is None or mr.weighted_mode is None:
        if mr.primary.p >= NOMINAL_P:
            return _classify_null(evidence)
        reason = "MR suggests an effect, but fewer than three loci cannot separate it from pleiotropy."
        return _classify("insufficient", "too_few_loci", reason, leading_alternative="pleiotropy")
    agreement = assess_agreement(
        ivw=mr.primary,
        weighted_median=mr.weighted_median,
        weighted_mode=mr.weighted_mode,
        egger=mr.egger,
        egger_intercept=mr.egger_intercept,
    )
    if agreement == "null":
        return _classify_null(evidence)
    if agreement == "suggestive":
        reason = "The evidence is only suggestive: the estimators do not reach significance together."
        return _classify("insufficient", "suggestive", reason, leading_alternative="pleiotropy")
    if _is_reversed(evidence):
        reason = "The variants explain more of the outcome than of the exposure (Steiger)."
        return _classify("decoy", "steiger_reversed", reason, mechanism="reverse_causation")
    if agreement == "disagree":
        reason = "The estimators that are robust to pleiotropy do not confirm the IVW estimate."
        return _classify("insufficient", "estimators_disagree", reason, leading_alternative="pleiotropy")
    if variant := _find_decisive_variant(instruments, mr):
        reason = f"The result rests on {variant} alone, so it may belong to that locus's gene."
        return _classify("insufficient", "one_locus_dominates", reason, leading_alternative="pleiotropy")
    reason = (
        f"Across {len(instruments.variants)} loci, IVW agrees with the estimators "
        "that are robust to pleiotropy."
    )
    direction = _get_direction(evidence, mr.weighted_median.beta)
    return _classify("driver", "robust_estimators_agree", reason, direction=direction, alignment="unknown")


def _classify_null(evidence: PairEvidence) -> Classification:
    if is_smallest_effect_excluded(evidence) and evidence.studies.exposure.trait_sd:
        reason = "MR shows no effect, and its interval excludes the smallest effect of interest."
        return _classify("no_support", "smallest_effect_excluded", reason)
    if is_smallest_effect_excluded(evidence, MAX_EXCLUDED_EFFECT_MULTIPLE):
        reason = "MR shows no effect, but a small effect remains possible."
        return _classify("no_support", "small_effect_possible", reason)
    return _classify("insufficient", "underpowered", "MR is underpowered: its interval allows large effects.")


def _may_share_secondary_signal(evidence: PairEvidence) -> bool:
    """False only if fine-mapping compared the signals, and the exposure has none at the outcome's variant."""
    is_fine_mapped = evidence.coloc_susie is not None and bool(evidence.coloc_susie.pairs)
    is_associated = (
        evidence.coloc is not None and abs(evidence.coloc.exposure_z_at_outcome_lead) >= GENOME_WIDE_Z
    )
    return is_associated or not is_fine_mapped


def _has_concordant_variants(instruments: Instruments, mr: MrEstimates) -> bool:
    """Only variants whose LD was read from a reference count as separate evidence."""
    return (
        (instruments.is_correlated or instruments.method == "ld_clumping")
        and len(mr.leave_one_out) >= MIN_CONCORDANT_CIS_VARIANTS
        and mr.primary.p < MULTI_VARIANT_P
        and all(
            left.p < SIGNIFICANT_P and left.beta * mr.primary.beta > 0 for left in mr.leave_one_out.values()
        )
    )


def _find_decisive_variant(instruments: Instruments, mr: MrEstimates) -> str | None:
    """Return a variant with most of the weight, if the others show no effect in its direction."""
    weights = {
        variant.variant: (variant.exposure_beta / variant.outcome_se) ** 2 for variant in instruments.variants
    }
    heaviest = max(weights, key=weights.__getitem__)
    if weights[heaviest] <= sum(weights.values()) / 2:
        return None
    rest = mr.leave_one_out.get(heaviest)
    return None if rest and rest.p < NOMINAL_P and rest.beta * mr.primary.beta > 0 else heaviest


def _is_reversed(evidence: PairEvidence) -> bool:
    steiger = evidence.directionality
    return steiger is not None and steiger.r2_outcome > steiger.r2_exposure and steiger.p < NOMINAL_P


def _get_direction(evidence: PairEvidence, beta: float) -> Direction | None:
    """Return None where the sign of `beta` does not settle what a drug should do to the target."""
    exposure, higher_is_worse = evidence.studies.exposure, evidence.studies.outcome.higher_is_worse
    is_gene_through_biomarker = exposure.gene is not None and exposure.kind in ("biomarker", "metabolite")
    if higher_is_worse is None or exposure.is_soluble_receptor:
        return None
    if is_gene_through_biomarker and exposure.inhibition_effect is None:
        return None
    is_lower_better = (beta > 0) == higher_is_worse
    return "inhibit" if is_lower_better == (exposure.inhibition_effect != "raises") else "activate"


def _explain_missing_instrument(instruments: Instruments | None) -> str:
    if instruments and abs(instruments.lead_z or 0) >= _get_min_z(instruments):
        return "The exposure has instruments, but none could be matched in the outcome study."
    threshold = f" at p under {instruments.p_threshold:g}" if instruments else ""
    return f"No variant is associated with the exposure{threshold}, so there is no instrument."


def _get_min_z(instruments: Instruments) -> float:
    return -NormalDist().inv_cdf(instruments.p_threshold / 2)


def _classify(verdict: Verdict, rule: str, reason: str, **details: Any) -> Classification:
    return Classification(verdict=verdict, rule=rule, reason=reason, read=READ_TOOLS, **details)
