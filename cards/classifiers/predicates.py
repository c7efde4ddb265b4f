"""The predicates that the one-sample rules evaluate on a protein's checks."""

import math
from dataclasses import dataclass

from cards.classifiers.robust_mr import assess_sensitivity
from cards.classifiers.smallest_effect import get_largest_effect, get_smallest_effect_sd, standardise_estimate
from cards.classifiers.thresholds import (
    FOLLOW_UP_Z_THRESHOLD,
    GENOME_WIDE_Z,
    HETEROGENEITY_P,
    MAX_PLAUSIBLE_EFFECT,
    MIN_CAUSAL_POSTERIOR,
    MIN_EFFECT_RATIO,
    MIN_MR_Z_RATIO,
    MIN_SURROGATE_POSTERIOR,
    NOMINAL_Z,
    POWERED_Z,
    REVERSE_Z_RATIO_RANGE,
    SELECTION_RATIO,
    SHARED_VARIANT_H4,
    WEAK_F,
    get_bonferroni_z,
)
from cards.model import Alignment, Direction
from cards.run_results import RunResults
from evidence.results import (
    Cohort,
    Colocalisation,
    Confounding,
    Consistency,
    FineMapping,
    Instrument,
    Measurement,
    ModelComparison,
    Pleiotropy,
    Reverse,
    ReverseTest,
    Selection,
    Sensitivity,
    SharedInstrument,
    Survival,
)

REQUIRED_CHECKS = (
    "instrument",
    "confounding",
    "weighing",
    "sharing",
    "reverse",
    "selection",
    "consistency",
    "measurement",
    "survival",
)
INSTRUMENT_CHECKS = ("colocalisation", "pleiotropy")
CHECKS = REQUIRED_CHECKS + INSTRUMENT_CHECKS
ESTIMATE_TOOLS = ("outcomes", "effect", "sensitivity")
"""No verdict is given if one of these failed. A screen need not run them for every protein."""


@dataclass(frozen=True)
class ClassifierInputs:
    """The results of a protein whose checks all succeeded."""

    cohort: Cohort
    instrument: Instrument
    confounding: Confounding
    weighing: ModelComparison
    sharing: SharedInstrument
    reverse: Reverse
    selection: Selection
    consistency: Consistency
    measurement: Measurement
    survival: Survival
    colocalisation: Colocalisation | None
    pleiotropy: Pleiotropy | None
    sensitivity: Sensitivity | None
    fine_mapping: FineMapping | None

    @staticmethod
    def from_results(results: RunResults) -> ClassifierInputs | None:
        """Return None if any check failed or is missing."""
        if get_missing_checks(results):
            return None
        tools = (*CHECKS, "sensitivity", "fine_mapping")
        return ClassifierInputs(results.cohort, **{tool: getattr(results, tool) for tool in tools})

    def is_significant(self, z: float) -> bool:
        return abs(z) >= get_bonferroni_z(self.cohort.proteins)

    @property
    def has_strong_instrument(self) -> bool:
        return is_usable_instrument(self.instrument)

    @property
    def naive_z(self) -> float:
        """The larger |z| of the crude and covariate-adjusted associations."""
        return max(abs(self.confounding.crude.z), abs(self.confounding.covariates.z))

    @property
    def has_naive_association(self) -> bool:
        return self.is_significant(self.naive_z)

    @property
    def is_mr_dominant(self) -> bool:
        """Whether MR, and not the observational association, is the main misleading evidence."""
        z = abs(self.pleiotropy.alone_z) if self.pleiotropy else 0
        colocalises = self.colocalisation is not None and self.colocalisation.h4 >= SHARED_VARIANT_H4
        return z >= MIN_MR_Z_RATIO * self.naive_z or (z >= GENOME_WIDE_Z and colocalises)

    @property
    def has_adjusted_association(self) -> bool:
        return self.is_significant(self.weighing.association_z)

    @property
    def has_primary_association(self) -> bool:
        return self.is_significant(self.confounding.joint.z)

    @property
    def delayed(self) -> bool:
        return self.weighing.axis == "later" and not self.has_primary_association

    @property
    def sign(self) -> float:
        """+1 if higher levels mean worse disease. Significant MR outranks the association."""
        if self.has_significant_mr and (self.weighing.causal >= MIN_SURROGATE_POSTERIOR):
            return math.copysign(1, self.weighing.genetic_z or 0)
        return self.association_sign

    @property
    def association_sign(self) -> float:
        """A significant primary outcome takes precedence over the combined test."""
        if self.has_adjusted_association:
            return math.copysign(
                1, self.confounding.joint.z if self.has_primary_association else self.weighing.association_z
            )
        return math.copysign(1, self.weighing.genetic_z or self.weighing.association_z)

    @property
    def sign_if_causal(self) -> float:
        """If MR opposes the association, a causal effect has the sign of MR."""
        return -self.sign if self.sign * (self.weighing.genetic_z or 0) <= -NOMINAL_Z else self.sign

    @property
    def direction(self) -> Direction:
        return "inhibit" if self.sign > 0 else "activate"

    @property
    def best_alternative(self) -> str | None:
        """The leading non-causal model, if the two together reach MIN_CAUSAL_POSTERIOR."""
        weighing = self.weighing
        if weighing.confounded + weighing.pleiotropic < MIN_CAUSAL_POSTERIOR:
            return None
        return "confounded" if weighing.confounded > weighing.pleiotropic else "pleiotropic"

    @property
    def has_concordant_mr(self) -> bool:
        return self.has_strong_instrument and self.sign * (self.weighing.genetic_z or 0) >= NOMINAL_Z

    @property
    def has_significant_mr(self) -> bool:
        return self.has_strong_instrument and abs(self.weighing.genetic_z or 0) >= NOMINAL_Z

    @property
    def has_uncontradicted_mr(self) -> bool:
        """MR is nominally significant, and no other genetic evidence explains it."""
        check = self.pleiotropy
        if check is None or not (self.has_significant_mr or abs(check.implied.z) >= NOMINAL_Z):
            return False
        return not (
            self.has_discordant_instruments or self.has_implausible_effect or self.has_distinct_variants
        )

    @property
    def has_discordant_instruments(self) -> bool:
        """The lead and secondary signals give different estimates."""
        check = self.pleiotropy
        return check is not None and abs(check.instruments_differ_z or 0) >= FOLLOW_UP_Z_THRESHOLD

    @property
    def has_implausible_effect(self) -> bool:
        """This includes a failed Steiger test, which is an implied effect above 1 SD."""
        check = self.pleiotropy
        return (
            check is not None
            and abs(check.implied.beta) - NOMINAL_Z * check.implied.se > MAX_PLAUSIBLE_EFFECT
        )

    @property
    def fails_steiger_test(self) -> bool:
        return self.has_implausible_effect or (
            self.sensitivity is not None and self.sensitivity.steiger_correct is False
        )

    @property
    def has_unexplained_heterogeneity(self) -> bool:
        """The signals are heterogeneous, and the effect fails the robust or leave-one-out estimates."""
        check = self.sensitivity
        if check is None or check.q_p is None or check.q_p >= HETEROGENEITY_P or self.is_conditional:
            return False
        return assess_sensitivity(check) != "agree" and any(
            self.sign * estimate.beta <= 0 for estimate in check.leave_one_out.values()
        )

    @property
    def is_conditional(self) -> bool:
        """Whether MR is adjusted for another protein or variant at the locus."""
        return self.pleiotropy is not None and bool(self.pleiotropy.through or self.pleiotropy.neighbour)

    @property
    def is_association_refuted(self) -> bool:
        """MR excludes, in both directions, the association's size or the smallest effect of interest."""
        if self.pleiotropy is None:
            return False
        steps = (self.confounding.crude, self.confounding.covariates, self.confounding.joint)
        association = max(abs(standardise_estimate(step, self.cohort).beta) for step in steps)
        return get_largest_effect(self.pleiotropy.implied) < max(
            association, get_smallest_effect_sd(self.cohort)
        )

    @property
    def has_discordant_mr(self) -> bool:
        opposing_z = -self.association_sign * (self.weighing.genetic_z or 0)
        return self.has_adjusted_association and opposing_z >= GENOME_WIDE_Z

    @property
    def has_matching_estimates(self) -> bool:
        """The association is significant, and MR agrees with it in sign and approximate size."""
        gap = (self.weighing.genetic_z or 0) - (self.weighing.expected_genetic_z or 0)
        return self.has_adjusted_association and self.has_concordant_mr and abs(gap) < FOLLOW_UP_Z_THRESHOLD

    @property
    def has_concordant_instruments(self) -> bool:
        """The lead and secondary signals both show the effect, without heterogeneity."""
        check = self.pleiotropy
        if (
            check is None
            or check.second_instrument_z is None
            or not self.is_significant(self.weighing.genetic_z or 0)
        ):
            return False
        return (
            self.sign * check.second_instrument_z >= FOLLOW_UP_Z_THRESHOLD
            and abs(check.instruments_differ_z or 0) < NOMINAL_Z
        )

    @property
    def has_distinct_variants(self) -> bool:
        """Whether the outcome's variant is distinct from the protein's, and MR was not adjusted for it.

        PP.H3 assumes one signal per trait, so fine-mapping or the model of linkage overrules it.
        """
        if self.colocalisation is None or self.is_conditional:
            return False
        if self.fine_mapping and self.fine_mapping.pairs:
            return all(pair.h3 >= MIN_CAUSAL_POSTERIOR for pair in self.fine_mapping.pairs)
        linked = self.weighing.linked
        return self.colocalisation.h3 >= MIN_CAUSAL_POSTERIOR and (
            linked is None or linked >= MIN_SURROGATE_POSTERIOR
        )

    @property
    def alignment(self) -> Alignment:
        """Whether the direction that improves the outcome also lowers mortality in the cohort."""
        adjusted, genetic = self.survival.adjusted, self.survival.genetic
        if self.sign * self.weighing.association_z < NOMINAL_Z:
            adjusted = genetic  # The association with the outcome is confounded, so that with death is too.
        if adjusted is None:
            return "unknown"
        if self.sign * adjusted.z <= -FOLLOW_UP_Z_THRESHOLD:
            return "misaligned"
        contradicted = genetic is not None and self.sign * genetic.z <= -NOMINAL_Z
        return (
            "aligned" if self.sign * adjusted.z >= FOLLOW_UP_Z_THRESHOLD and not contradicted else "unknown"
        )

    def get_unaffected_outcomes(self, z: float) -> list[str]:
        """Return the outcomes with an effect ratio below MIN_EFFECT_RATIO and `z` SEs below 1."""
        if self.delayed:
            return []
        check = self.consistency
        ratios = {"tissue measures": check.tissue, "diagnoses": check.records, "deaths": check.deaths}
        return [
            name
            for name, ratio in ratios.items()
            if ratio and ratio.share < MIN_EFFECT_RATIO and (1 - ratio.share) / ratio.se >= z
        ]

    @property
    def predicts_selection(self) -> bool:
        measured, everyone = self.selection.measured, self.selection.everyone_z
        if measured is None or not self.is_significant(measured.z):
            return False
        return abs(measured.z) >= SELECTION_RATIO * abs(
            self.confounding.joint.z if everyone is None else everyone
        )

    @property
    def is_affected_by_genetic_risk(self) -> bool:
        return supports_reverse_causation(self.reverse.genetic_risk) and not refutes_reverse_causation(
            self.reverse.other_causes
        )

    @property
    def is_affected_by_causal_proteins(self) -> bool:
        """The fallback if genetic risk is a weak instrument. Proteins, unlike alleles, are not randomised."""
        associated = self.has_adjusted_association and self.has_primary_association
        return (
            associated
            and supports_reverse_causation(self.reverse.other_causes)
            and not refutes_reverse_causation(self.reverse.genetic_risk)
        )

    @property
    def has_powered_reverse_test(self) -> bool:
        tests = (self.reverse.genetic_risk, self.reverse.other_causes)
        return any(test and abs(test.expected_z) >= POWERED_Z for test in tests)


def is_usable_instrument(instrument: Instrument) -> bool:
    lead_f = instrument.effect.z**2 if instrument.effect else 0
    return (instrument.f or 0) >= WEAK_F and lead_f >= (instrument.min_lead_f or 0)


def get_missing_checks(results: RunResults) -> list[str]:
    return [
        check
        for check in (*CHECKS, *ESTIMATE_TOOLS)
        if check in results.failures or (check in REQUIRED_CHECKS and getattr(results, check) is None)
    ]


def supports_reverse_causation(test: ReverseTest | None) -> bool:
    if test is None:
        return False
    aligned_z, expected = test.z * math.copysign(1, test.expected_z), abs(test.expected_z)
    return (
        aligned_z >= FOLLOW_UP_Z_THRESHOLD
        and REVERSE_Z_RATIO_RANGE[0] * expected <= aligned_z <= REVERSE_Z_RATIO_RANGE[1] * expected
    )


def refutes_reverse_causation(test: ReverseTest | None) -> bool:
    """Return whether `test` was powered to detect reverse causation and did not."""
    if test is None or abs(test.expected_z) < FOLLOW_UP_Z_THRESHOLD:
        return False
    return test.z * math.copysign(1, test.expected_z) < NOMINAL_Z
