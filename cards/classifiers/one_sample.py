"""Classifies a protein from one cohort, before any experiment. The first matching rule applies."""

from typing import Any

from cards.classifiers.predicates import CHECKS, ClassifierInputs
from cards.classifiers.smallest_effect import classify_null_estimate
from cards.classifiers.thresholds import (
    FOLLOW_UP_Z_THRESHOLD,
    MIN_CAUSAL_POSTERIOR,
    MIN_EFFECT_RATIO,
    MIN_PLAUSIBLE_POSTERIOR,
    MIN_SURROGATE_POSTERIOR,
    NOMINAL_Z,
    SUGGESTIVE_Z,
)
from cards.formatting import format_list
from cards.model import Classification, Mechanism, Verdict

ASSOCIATION_RULES = ("refuted_by_genetics", "adjusted_away", "moved_by_other_causes", "shifted_by_treatment")
"""These explain the association, which a cause may also have. They need MR to exclude an effect."""
UNMODELLED_BIAS_RULES = (
    "units_differ_by_centre",
    "predicts_being_measured",
    "moved_by_genetic_risk",
    "moved_by_other_causes",
    "steiger_failed",
)
"""The model comparison omits these biases, so its posterior is capped."""


def classify_protein(inputs: ClassifierInputs) -> Classification:
    return (
        _check_cis_window(inputs)
        or _check_assay_and_selection(inputs)
        or _check_instrument(inputs)
        or _check_reverse_mr(inputs)
        or _check_surrogacy(inputs)
        or _check_collinear_proteins(inputs)
        or _check_causal_effect(inputs)
        or _check_linked_signal(inputs)
        or _check_non_causal_association(inputs)
        or _check_pleiotropy(inputs)
        or _check_ambiguous_evidence(inputs)
        or _check_attenuation(inputs)
        or _classify_null(inputs)
    )


def _check_cis_window(inputs: ClassifierInputs) -> Classification | None:
    """Outside a wrong window, the protein's own pQTL would count as genetic risk at another locus."""
    if not inputs.instrument.is_window_invalid:
        return None
    reason = (
        "Its cis window holds no variant, or misses a nearby pQTL, so it cannot be tested. "
        "Check the gene's position and genome build."
    )
    return _make_classification(inputs, "insufficient", "invalid_cis_window", reason)


def _check_assay_and_selection(inputs: ClassifierInputs) -> Classification | None:
    if inputs.measurement.stands_out and inputs.weighing.causal < MIN_CAUSAL_POSTERIOR:
        reason = "Its assay scale differs between centres, and MR does not establish an effect."
        return _make_decoy(inputs, "measurement_artifact", "units_differ_by_centre", reason)
    if inputs.has_discordant_mr:
        return None  # Selection on the protein would bias both estimates in the same direction.
    if inputs.predicts_selection and (
        inputs.has_naive_association or abs(inputs.confounding.joint.z) >= NOMINAL_Z
    ):
        if inputs.selection.everyone_z is None:
            reason = (
                "It predicts who was measured, and no outcome covers everyone, "
                "so selection bias cannot be excluded."
            )
            return _make_classification(
                inputs, "insufficient", "selection_untestable", reason, leading_alternative="selection"
            )
        reason = "It predicts who was measured, and its association is absent in the full cohort."
        return _make_decoy(inputs, "selection", "predicts_being_measured", reason)
    return None


def _check_instrument(inputs: ClassifierInputs) -> Classification | None:
    if inputs.has_strong_instrument or inputs.sharing.inseparable:
        return None
    if inputs.has_adjusted_association:
        reason = "It is associated after adjustment, but has no usable cis instrument, so MR cannot test it."
        return _make_classification(inputs, "insufficient", "associated_without_instrument", reason)
    reason = "It has no usable cis instrument, so MR cannot test it."
    return _make_classification(inputs, "insufficient", "weak_instrument", reason)


def _check_reverse_mr(inputs: ClassifierInputs) -> Classification | None:
    if not (inputs.is_affected_by_genetic_risk and inputs.has_adjusted_association):
        return None
    if inputs.weighing.causal >= MIN_CAUSAL_POSTERIOR and inputs.is_significant(
        inputs.weighing.genetic_z or 0
    ):
        reason = "MR supports an effect on the disease, but reverse MR supports the opposite direction too."
        return _make_classification(
            inputs, "insufficient", "both_directions", reason, leading_alternative="reverse_causation"
        )
    reason = "Genetic risk at other loci affects its level, as it would a consequence of the disease."
    return _make_decoy(inputs, "reverse_causation", "moved_by_genetic_risk", reason)


def _check_surrogacy(inputs: ClassifierInputs) -> Classification | None:
    if inputs.weighing.causal < MIN_SURROGATE_POSTERIOR or not inputs.has_adjusted_association:
        return None
    if inputs.alignment == "misaligned":
        reason = "The direction that improves the outcome is associated with higher mortality."
        return _make_classification(inputs, "surrogate", "survival_opposed", reason, alignment="misaligned")
    if unaffected := inputs.get_unaffected_outcomes(FOLLOW_UP_Z_THRESHOLD):
        reason = f"It affects the primary outcome, but not {format_list(unaffected, 'or')} as a cause would."
        return _make_classification(inputs, "surrogate", "moves_scan_only", reason, alignment="unknown")
    return None


def _check_collinear_proteins(inputs: ClassifierInputs) -> Classification | None:
    others = tuple(inputs.sharing.inseparable)
    if not (others and inputs.has_adjusted_association and inputs.weighing.causal >= MIN_PLAUSIBLE_POSTERIOR):
        return None
    signal = (
        "A causal signal" if inputs.weighing.causal >= MIN_CAUSAL_POSTERIOR else "A possibly causal signal"
    )
    timing = ", seen only after the first visit" if inputs.delayed else ""
    reason = (
        f"{signal}{timing}. It shares a cis-pQTL and is collinear with {format_list(others)}, "
        "so either could be causal."
    )
    return _make_classification(
        inputs, "unresolved", "inseparable_set", reason, unresolved_with=others, direction=inputs.direction
    )


def _check_causal_effect(inputs: ClassifierInputs) -> Classification | None:
    if (
        inputs.weighing.causal < MIN_CAUSAL_POSTERIOR
        or not inputs.has_concordant_mr
        or inputs.sharing.inseparable
    ):
        return None
    if inputs.alignment == "misaligned" or inputs.get_unaffected_outcomes(SUGGESTIVE_Z):
        reason = "It appears to affect the outcome, but other outcomes respond less, as for a surrogate."
        return _make_classification(inputs, "insufficient", "driver_or_surrogate", reason)
    if inputs.has_distinct_variants:
        reason = "Colocalisation favours a distinct causal variant, which could not be conditioned on."
        return _make_classification(
            inputs, "insufficient", "different_variants", reason, leading_alternative="pleiotropy"
        )
    if inputs.has_unexplained_heterogeneity:
        reason = "Its cis signals give heterogeneous estimates, and the effect depends on one of them."
        return _make_classification(
            inputs, "insufficient", "instruments_disagree", reason, leading_alternative="pleiotropy"
        )
    if inputs.fails_steiger_test:
        reason = "Its variants explain too much of the outcome to act only through the protein."
        return _make_classification(
            inputs, "insufficient", "steiger_failed", reason, leading_alternative="reverse_causation"
        )
    if inputs.sign * inputs.weighing.association_z < FOLLOW_UP_Z_THRESHOLD:
        rule, reason = "genetic_evidence", "MR shows an effect that pleiotropy and linkage explain poorly."
        if inputs.has_concordant_instruments:
            rule, reason = "two_instruments_agree", "Independent variants agree that it affects the disease."
    elif inputs.delayed:
        rule, reason = (
            "delayed_effect",
            "MR and the adjusted association agree on a delayed effect.",
        )
    elif inputs.sign * inputs.confounding.covariates.z < FOLLOW_UP_Z_THRESHOLD:
        rule, reason = (
            "unmasked",
            "MR shows an effect, and the association agrees after adjustment for confounders.",
        )
    else:
        rule, reason = "lines_agree", "MR and the adjusted association agree on the effect."
    return _make_classification(
        inputs, "driver", rule, reason, direction=inputs.direction, alignment=inputs.alignment
    )


def _check_linked_signal(inputs: ClassifierInputs) -> Classification | None:
    """Matches if marginal MR is significant, but not conditional on another protein or variant."""
    check = inputs.pleiotropy
    if (
        check is None
        or not inputs.is_significant(check.alone_z)
        or inputs.weighing.causal >= MIN_SURROGATE_POSTERIOR
    ):
        return None
    if not inputs.is_mr_dominant or inputs.is_affected_by_causal_proteins:
        return None
    if check.through:
        reason = (
            f"{check.through} accounts for its variant's effect on the disease, and this protein does not."
        )
        return _make_decoy(inputs, "pleiotropy", "through_another_protein", reason)
    if check.neighbour:
        reason = f"Its variant is in LD with {check.neighbour}, which affects the disease by another pathway."
        return _make_decoy(inputs, "pleiotropy", "linked_variant", reason)
    return None


def _check_non_causal_association(inputs: ClassifierInputs) -> Classification | None:
    if inputs.is_affected_by_causal_proteins and (
        inputs.weighing.causal < MIN_SURROGATE_POSTERIOR or not inputs.has_concordant_mr
    ):
        reason = "It is associated with the causal proteins, as a consequence of the disease would be."
        return _make_decoy(inputs, "reverse_causation", "moved_by_other_causes", reason)
    if not (
        inputs.has_adjusted_association
        and inputs.has_strong_instrument
        and inputs.best_alternative == "confounded"
    ):
        return None
    if abs(inputs.weighing.expected_genetic_z or 0) < NOMINAL_Z or inputs.has_concordant_mr:
        return None
    reason = "Its association persists after adjustment, but MR does not confirm it."
    if not inputs.has_powered_reverse_test:
        reason += " Reverse causation could not be tested, and would look the same."
    return _make_decoy(inputs, "confounding", "refuted_by_genetics", reason)


def _check_pleiotropy(inputs: ClassifierInputs) -> Classification | None:
    """With one instrument, negative confounding mimics pleiotropy. The reason names what separated them."""
    check = inputs.pleiotropy
    if check is None or inputs.best_alternative != "pleiotropic":
        return None
    if not inputs.is_mr_dominant and inputs.has_naive_association and _is_attenuated(inputs):
        return None
    if inputs.has_discordant_instruments:
        rule, detail = "second_instrument_disagrees", "a second variant for the protein has no such effect"
    elif inputs.has_implausible_effect:
        rule, detail = "implausible_effect", "the effect that this implies is implausibly large"
    elif inputs.has_distinct_variants:
        rule, detail = "linked_variant", "colocalisation favours a distinct causal variant"
    else:
        reason = "Its variant affects the disease. Pleiotropy and an effect masked by confounding both fit."
        return _make_classification(inputs, "insufficient", "pleiotropy_or_masked", reason)
    return _make_decoy(
        inputs, "pleiotropy", rule, f"Its variant is associated with the disease, but {detail}."
    )


def _check_ambiguous_evidence(inputs: ClassifierInputs) -> Classification | None:
    if inputs.weighing.causal >= 1 - MIN_CAUSAL_POSTERIOR and inputs.weighing.pleiotropic > max(
        inputs.weighing.confounded, inputs.weighing.none
    ):
        if inputs.has_matching_estimates:
            reason = (
                "MR and the adjusted association agree, but no second variant confirms it. "
                "A non-causal protein that is both pleiotropic and confounded would look the same."
            )
            return _make_classification(inputs, "insufficient", "cause_or_mimic", reason)
        reason = (
            "Its variant may affect the disease. Pleiotropy and an effect masked by confounding both fit."
        )
        return _make_classification(inputs, "insufficient", "pleiotropy_or_masked", reason)
    if inputs.weighing.causal >= MIN_SURROGATE_POSTERIOR or (
        (inputs.has_adjusted_association or inputs.weighing.causal >= MIN_PLAUSIBLE_POSTERIOR)
        and not _is_attenuated(inputs)
    ):
        if not inputs.has_adjusted_association:
            reason = (
                "The evidence suggests an effect, but chance, confounding or pleiotropy could explain it."
            )
            return _make_classification(inputs, "insufficient", "suggestive", reason)
        reason = "It is associated after adjustment, but MR cannot separate a causal effect from confounding."
        return _make_classification(inputs, "insufficient", "cause_or_confounding", reason)
    return None


def _check_attenuation(inputs: ClassifierInputs) -> Classification | None:
    if inputs.has_naive_association and (inputs.measurement.treatment_share or 0) >= MIN_SURROGATE_POSTERIOR:
        reason = "A drug given for the disease shifts its level, which explains the association."
        return _make_decoy(inputs, "reverse_causation", "shifted_by_treatment", reason)
    if inputs.has_naive_association and _is_attenuated(inputs):
        reason = "Adjustment for confounders attenuates its association, and MR does not establish an effect."
        return _make_decoy(inputs, "confounding", "adjusted_away", reason)
    return None


def _classify_null(inputs: ClassifierInputs) -> Classification:
    check = inputs.pleiotropy
    if check is None or not inputs.has_strong_instrument:
        reason = "It has no usable cis instrument, so MR cannot test it."
        return _make_classification(inputs, "insufficient", "weak_instrument", reason)
    verdict, rule, reason = classify_null_estimate(check.implied, inputs.cohort)
    if verdict == "insufficient" or inputs.weighing.causal >= MIN_PLAUSIBLE_POSTERIOR:
        reason = "MR is underpowered to exclude an effect."
        return _make_classification(inputs, "insufficient", "too_little_power", reason)
    effect_remains = inputs.is_significant(check.implied.z)
    if (rival := check.through or check.neighbour) and not effect_remains:
        reason = f"The signal near its variant belongs to {rival}. Conditional on that: {reason}"
        return _make_classification(inputs, "no_support", "neighbours_signal", reason)
    if (
        effect_remains
        or inputs.has_naive_association
        or inputs.is_significant(inputs.weighing.genetic_z or 0)
    ):
        reason = "It shows an association that no single model explains well."
        return _make_classification(inputs, "insufficient", "no_explanation_leads", reason)
    return _make_classification(inputs, verdict, rule, reason)


def _is_attenuated(inputs: ClassifierInputs) -> bool:
    naive = max(abs(inputs.confounding.crude.beta), abs(inputs.confounding.covariates.beta))
    adjusted = inputs.confounding.joint
    return not inputs.delayed and (
        abs(adjusted.z) < FOLLOW_UP_Z_THRESHOLD or abs(adjusted.beta) < MIN_EFFECT_RATIO * naive
    )


def _make_decoy(inputs: ClassifierInputs, mechanism: Mechanism, rule: str, reason: str) -> Classification:
    """Return `decoy` given evidence against causation, and otherwise `insufficient` with `mechanism`."""
    if mechanism == "measurement_artifact" and not inputs.has_uncontradicted_mr:
        doubt = None
    elif not inputs.has_strong_instrument:
        doubt = "It has no usable cis instrument to exclude an effect."
    elif inputs.has_uncontradicted_mr and mechanism != "selection":  # Selection biases MR too.
        doubt = "MR is nominally significant, so an effect also fits."
    elif (inputs.weighing.causal >= MIN_PLAUSIBLE_POSTERIOR and rule not in UNMODELLED_BIAS_RULES) or (
        rule in ASSOCIATION_RULES and not inputs.is_association_refuted
    ):
        doubt = "MR is too imprecise to exclude an effect as well."
    else:
        doubt = None
    if doubt is None:
        return _make_classification(inputs, "decoy", rule, reason, mechanism=mechanism)
    return _make_classification(
        inputs, "insufficient", rule, f"{reason} {doubt}", leading_alternative=mechanism
    )


def _select_alternative(inputs: ClassifierInputs) -> Mechanism | None:
    """Return the likeliest non-causal mechanism, or None if chance is likelier or MR was not possible."""
    weighing = inputs.weighing
    if not inputs.has_strong_instrument:
        return None
    if weighing.pleiotropic > max(weighing.confounded, weighing.none):
        return "pleiotropy"
    return "confounding" if weighing.confounded > weighing.none else None


def _make_classification(
    inputs: ClassifierInputs, verdict: Verdict, rule: str, reason: str, **fields: Any
) -> Classification:
    posterior = inputs.weighing.causal / (1 + len(inputs.sharing.inseparable))
    if rule in UNMODELLED_BIAS_RULES:
        posterior = min(posterior, 1 - MIN_CAUSAL_POSTERIOR)
    if verdict == "insufficient":
        fields.setdefault("leading_alternative", _select_alternative(inputs))
    return Classification(
        verdict=verdict,
        rule=rule,
        reason=reason,
        read=CHECKS,
        delayed=inputs.delayed,
        chance=posterior,
        **fields,
    )
