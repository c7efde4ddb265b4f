"""The sections on study design, the instrument, effect estimates, colocalisation and sensitivity."""

from collections.abc import Iterator

from cards.classifiers.predicates import is_usable_instrument
from cards.classifiers.thresholds import SHARED_VARIANT_H4, get_bonferroni_z
from cards.formatting import (
    NEGATED_PREFIX,
    RATIO_NAMES,
    format_count,
    format_estimate,
    format_list,
    format_p_value,
    format_probability,
    to_natural_direction,
)
from cards.model import Line
from cards.run_results import RunResults
from cards.sections.citations import cite_line, describe_failure
from evidence.results import Estimate, Instrument, ModelComparison, OutcomeInfo

OUTCOME_GROUP_LABELS = {
    "overall": "all outcomes",
    "scan": "baseline imaging",
    "shape": "morphology",
    "later": "the outcomes after the first visit",
}
MODEL_LABELS = {
    "causal": "causal effect",
    "confounded": "confounding",
    "pleiotropic": "pleiotropy",
    "none": "no effect",
}


def get_single_outcome_label(results: RunResults) -> str | None:
    """Return the primary outcome's label, or None if it is tested jointly with other outcomes."""
    cohort = results.cohort
    secondary = cohort.outcomes.keys() - {cohort.primary, "death", "measured"}
    return None if secondary else cohort.outcomes[cohort.primary].label


def format_instrument(instrument: Instrument, exposure_kind: str) -> str:
    noun = "cis variant" if exposure_kind == "protein" else "variant"
    return f"{format_count(len(instrument.signals), noun)}, F {instrument.f:,.0f}"


def format_sample_size(outcome: OutcomeInfo, sample_count: int) -> str:
    """Format `sample_count` with the case count, which is recorded only for all `outcome.n` samples."""
    if not outcome.events:
        return f"n {sample_count:,}"
    cases = format_count(outcome.events, "case" if outcome.scale == "log_odds" else "event")
    total = "" if sample_count == outcome.n else f" among all {outcome.n:,}"
    return f"n {sample_count:,} ({cases}{total})"


def format_verdict_test(results: RunResults, comparison: ModelComparison) -> str:
    """Say how the verdict's test differs from the headline estimate."""
    group = OUTCOME_GROUP_LABELS[comparison.axis]
    return "a fully adjusted test" + ("" if get_single_outcome_label(results) else f" that combines {group}")


def describe_design(results: RunResults) -> Iterator[Line]:
    cohort, outcome = results.cohort, results.cohort.outcomes[results.cohort.primary]
    orientation = "A ratio over 1 is worse." if outcome.scale in RATIO_NAMES else "Higher is worse."
    if outcome.scale not in RATIO_NAMES and outcome.label.startswith(NEGATED_PREFIX):
        orientation = f"Lower {outcome.label.removeprefix(NEGATED_PREFIX)} is worse."
    size = f"{format_sample_size(outcome, outcome.n)}, in a cohort of {cohort.people:,}"
    text = f"Outcome: {outcome.label}, {size}. {orientation}"
    yield cite_line(results, text, f"cohort.outcomes.{cohort.primary}", "cohort.people")
    if cohort.scans_failed:
        yield cite_line(results, f"Scans excluded by QC: {cohort.scans_failed:,}.", "cohort.scans_failed")
    yield cite_line(
        results, f"Adjusted for {format_list(cohort.covariates) or 'nothing'}.", "cohort.covariates"
    )
    threshold = format_p_value(get_bonferroni_z(cohort.proteins))
    text = f"Proteins tested: {cohort.proteins:,}, so the Bonferroni threshold is p {threshold}."
    yield cite_line(results, text, "cohort.proteins")


def describe_instrument(results: RunResults) -> Iterator[Line]:
    yield from describe_failure(results, "instrument", "Instrument")
    if (instrument := results.instrument) is None:
        return
    if instrument.variant is None or instrument.effect is None:
        yield cite_line(results, "No variant qualifies as an instrument.", "instrument.variant")
        return
    kind = results.question.kind
    caveat = " This is a weak instrument, which a search of this size could find by chance." * (
        not is_usable_instrument(instrument)
    )
    text = f"Instrument: {format_instrument(instrument, kind)}, variance explained {instrument.r2:.1%}."
    yield cite_line(results, text + caveat, "instrument.signals", "instrument.f", "instrument.r2")
    decimals = 2 if 0.01 <= (instrument.frequency or 0) <= 0.99 else 4
    text = (
        f"Lead: {instrument.variant}, effect allele {instrument.effect_allele} "
        f"(frequency {instrument.frequency:.{decimals}f}), "
        f"{instrument.effect.beta:+.2f} SD of {kind} per copy."
    )
    yield cite_line(results, text, "instrument.frequency", "instrument.effect")
    region = (
        "in the cis window" if instrument.locus == "gene_position" else "at a locus inferred from the data"
    )
    yield cite_line(results, f"Selected as the strongest independent signals {region}.", "instrument.locus")


def describe_effect(results: RunResults) -> Iterator[Line]:
    cohort = results.cohort

    def cite_estimate(method: str, estimate: Estimate, path: str, suffix: str = "") -> Line:
        label, estimate = to_natural_direction(estimate, cohort)
        text = f"{method}, {label}: {format_estimate(estimate, cohort)}"
        return cite_line(results, f"{text}{suffix}, n {estimate.n:,}.", path)

    yield from describe_failure(results, "effect", "Effect estimate")
    if effect := results.effect:
        for method, field in ((f"MR ({effect.method})", "mr"), ("Observational", "observational")):
            if estimate := getattr(effect, field):
                yield cite_estimate(method, estimate, f"effect.{field}", f", p {format_p_value(estimate.z)}")
    yield from describe_failure(results, "outcomes", "Other outcomes")
    for key, estimate in (results.outcomes.genetic if results.outcomes else {}).items():
        if key != "death":
            yield cite_estimate("Fully adjusted MR", estimate, f"outcomes.genetic.{key}")
    yield from describe_failure(results, "weighing", "Model comparison")
    if comparison := results.weighing:
        mr_z = "" if comparison.genetic_z is None else f"MR z {comparison.genetic_z:+.1f}, "
        text = (
            f"The verdict uses {format_verdict_test(results, comparison)}: "
            f"{mr_z}association z {comparison.association_z:+.1f}. "
            "Full adjustment adds any latent factors and other likely causal proteins to the covariates."
        )
        yield cite_line(results, text, "weighing.genetic_z", "weighing.association_z")
        posteriors = ", ".join(
            f"{label} {format_probability(getattr(comparison, key))}" for key, label in MODEL_LABELS.items()
        )
        text = f"Posterior probabilities, before the bias checks: {posteriors}."
        yield cite_line(results, text, *(f"weighing.{key}" for key in MODEL_LABELS))
        if cohort.priors:
            text = (
                f"Priors are fitted to this proteome, with {comparison.prior_causal:.1%} of proteins causal."
            )
            yield cite_line(results, text, "weighing.prior_causal", "cohort.priors")


def describe_colocalisation(results: RunResults) -> Iterator[Line]:
    yield from describe_failure(results, "colocalisation", "Colocalisation")
    if coloc := results.colocalisation:
        if coloc.h4 >= SHARED_VARIANT_H4:
            conclusion = "One shared causal variant, which need not act through this protein."
        elif coloc.h3 >= SHARED_VARIANT_H4:
            conclusion = "Distinct causal variants."
        elif coloc.h3 + coloc.h4 >= SHARED_VARIANT_H4:
            conclusion = "The data do not separate a shared variant from distinct ones."
        else:
            conclusion = "No association at this locus, or underpowered."
        outcome = get_single_outcome_label(results) or OUTCOME_GROUP_LABELS[coloc.axis]
        text = f"PP.H4 {format_probability(coloc.h4)}, PP.H3 {format_probability(coloc.h3)}, on {outcome}."
        yield cite_line(results, f"{text} {conclusion}", "colocalisation.h4", "colocalisation.h3")
        text = ", ".join(
            f"PP.H{index} {format_probability(getattr(coloc, f'h{index}'))}" for index in range(3)
        )
        text += (
            f"; {coloc.variants} variants; priors p1 {coloc.p1:.0e}, p2 {coloc.p2:.0e}, p12 {coloc.p12:.0e}."
        )
        fields = ("h0", "h1", "h2", "variants", "p1", "p2", "p12")
        yield cite_line(results, text, *(f"colocalisation.{field}" for field in fields))
        priors = f"p12 of {coloc.p12_needed:.0e} or more" if coloc.p12_needed else "no plausible p12"
        text = (
            f"Prior sensitivity: PP.H4 is {format_probability(coloc.h4_sceptical)} with p12 ten times lower, "
            f"and reaches 0.5 for {priors}."
        )
        yield cite_line(results, text, "colocalisation.h4_sceptical", "colocalisation.p12_needed")
    if (
        results.weighing
        and (linked := results.weighing.linked) is not None
        and results.colocalisation
        and not (results.pleiotropy and (results.pleiotropy.through or results.pleiotropy.neighbour))
    ):
        text = (
            f"Probability of an outcome variant distinct from every cis signal: {format_probability(linked)}."
        )
        yield cite_line(results, text, "weighing.linked")
    yield from describe_failure(results, "fine_mapping", "Fine-mapping")
    if results.fine_mapping:
        text = "underpowered, which is not evidence against a shared variant"
        if best := max(results.fine_mapping.pairs, key=lambda pair: pair.h4, default=None):
            text = (
                f"the best pair of signals is at {best.protein_variant}, PP.H4 {format_probability(best.h4)}"
            )
        yield cite_line(results, f"Fine-mapping: {text}.", "fine_mapping.pairs")


def describe_associated_proteins(results: RunResults) -> Iterator[Line]:
    yield from describe_failure(results, "sharing", "Shared instruments")
    if (sharing := results.sharing) and results.instrument and results.instrument.variant:
        text = f"Other proteins associated with the lead variant: {format_list(sharing.moved) or 'none'}."
        yield cite_line(results, text, "sharing.moved")
        if sharing.inseparable:
            text = (
                f"Collinear with {format_list(sharing.inseparable)}: r {sharing.correlation:+.2f}, "
                "adjusted for the cis-pQTLs. The set is tested as one exposure."
            )
            yield cite_line(results, text, "sharing.inseparable", "sharing.correlation")
    if nomination := results.nomination:
        for nominee in nomination.nominees:
            text = f"{nominee.protein} mediates {nominee.mediated:.0%} of the effect of {nominee.variant}."
            yield cite_line(results, text, "nomination.nominees")
        if nomination.passed_over:
            text = f"Near the same variants, but not nominated: {format_list(nomination.passed_over)}."
            yield cite_line(results, text, "nomination.passed_over")


def describe_sensitivity(results: RunResults) -> Iterator[Line]:
    yield from describe_failure(results, "sensitivity", "Sensitivity analyses")
    if sensitivity := results.sensitivity:
        weakest = min(sensitivity.leave_one_out.values(), key=lambda estimate: abs(estimate.z), default=None)
        q_p, variant_count = sensitivity.q_p, format_count(sensitivity.variants, "variant")

        def format_optional(estimate: Estimate | None, prefix: str = "") -> str | None:
            if estimate is None:
                return None
            return prefix + format_estimate(to_natural_direction(estimate, results.cohort)[1], results.cohort)

        rows = [
            ("Heterogeneity", "q_p", None if q_p is None else f"Cochran's Q p {q_p:.2g}"),
            ("MR-Egger", "egger", format_optional(sensitivity.egger)),
            ("Weighted median", "weighted_median", format_optional(sensitivity.weighted_median)),
            ("Leave-one-out", "leave_one_out", format_optional(weakest, "weakest ")),
        ]
        if sensitivity.weighted_mode:
            rows.append(("Weighted mode", "weighted_mode", format_optional(sensitivity.weighted_mode)))
        if sensitivity.outliers:
            rows.append(("Outliers", "outliers", format_list(sensitivity.outliers)))
        for label, field, value in rows:
            was_pruned = field == "weighted_median" and sensitivity.egger is not None
            text = (
                value or f"not testable ({'too few independent variants' if was_pruned else variant_count})"
            )
            yield cite_line(results, f"{label}: {text}.", f"sensitivity.{field}", "sensitivity.variants")
    if results.question.kind == "metabolite":
        yield Line(text="Reverse causation, selection and survival are not checked for a metabolite.")
    yield Line(
        text="One cohort selected and tested the instrument, biasing a weak one towards the association."
    )
    yield Line(
        text="MR estimates a lifelong effect of blood levels. A drug's may differ by tissue and timing."
    )
    for note in results.cohort.notes:
        yield cite_line(results, note, "cohort.notes")
