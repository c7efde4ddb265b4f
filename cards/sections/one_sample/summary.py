"""The first screen: a headline and a summary that can be read without the sections."""

from collections.abc import Iterator

from cards.classifiers.smallest_effect import get_smallest_effect_sd, standardise_estimate
from cards.classifiers.thresholds import NOMINAL_Z, SHARED_VARIANT_H4, get_bonferroni_z
from cards.formatting import (
    RATIO_NAMES,
    format_effect,
    format_interval,
    format_p_value,
    format_probability,
    to_natural_direction,
)
from cards.model import Classification, Line
from cards.run_results import RunResults
from cards.sections.citations import cite_line, describe_failure
from cards.sections.headline import format_headline
from cards.sections.one_sample.genetics import format_instrument, format_sample_size, format_verdict_test
from cards.sections.one_sample.prospects import describe_experiments
from cards.sections.two_sample.phrases import compute_power
from evidence.results import Estimate
from evidence.results.common import SMALLEST_EFFECT_SD, SMALLEST_ODDS_RATIO

MAX_SUMMARY_EXPERIMENTS = 2
ALIGNMENT_TEXT = {
    "aligned": "Survival aligned: the direction that improves the outcome has lower mortality.",
    "misaligned": "Survival opposed: the direction that improves the outcome has higher mortality.",
    "unknown": "Mortality effect inconclusive.",
}


def build_summary(results: RunResults, latest: Classification, before: Classification) -> Iterator[Line]:
    """Yield the summary lines. `before` is the classification before any experiment."""
    alternative = (latest.leading_alternative or "").replace("_", " ")
    yield Line(text=latest.reason + f" Leading alternative: {alternative}." * bool(alternative))
    yield from describe_failure(results, "effect", "Effect estimate")
    if selection := _select_estimate(results, latest):
        estimate, path = selection
        claims_effect = before.verdict in ("driver", "unresolved")
        yield _describe_estimate(results, estimate, path)
        yield _describe_support(results, estimate, path, claims_effect)
        sign = -1 if before.direction == "activate" else 1
        if (claims_effect and sign * estimate.z < NOMINAL_Z) or (
            before.rule == "refuted_by_genetics" and abs(estimate.z) >= NOMINAL_Z
        ):
            yield from _describe_verdict_test(results)
    if latest.verdict == "no_support":
        yield from _describe_null_interval(results)
    if latest.verdict == "no_support" or latest.rule == "too_little_power":
        yield from _describe_power(results)
    if latest.verdict == "unresolved" and latest.direction:
        yield Line(text=f"If this protein is the causal one, a drug should {latest.direction} it.")
    yield from _describe_nomination(results)
    if results.question.kind == "protein":
        yield _describe_status(results, latest)
    if latest.date:
        yield from list(describe_experiments(results))[-MAX_SUMMARY_EXPERIMENTS:]
        yield Line(text=f"Before any experiment: {format_headline(before)}.")


def _select_estimate(results: RunResults, latest: Classification) -> tuple[Estimate, str] | None:
    """Return the headline estimate and its field path. A delayed effect uses a follow-up outcome."""
    if results.effect is None:
        return None
    for key in ("later", "incident"):
        if latest.delayed and results.outcomes and key in results.outcomes.genetic:
            return results.outcomes.genetic[key], f"outcomes.genetic.{key}"
    if results.effect.mr:
        return results.effect.mr, "effect.mr"
    return results.effect.observational, "effect.observational"


def _describe_estimate(results: RunResults, estimate: Estimate, path: str) -> Line:
    method = "Association only" if path == "effect.observational" else "MR"
    outcome, estimate = to_natural_direction(estimate, results.cohort)
    text = (
        f"{method}: {outcome} {format_effect(estimate, results.cohort)} per SD of {results.question.kind} "
        f"(95% CI {format_interval(estimate)}), p {format_p_value(estimate.z)}."
    )
    return cite_line(results, text, path)


def _describe_support(results: RunResults, estimate: Estimate, path: str, claims_effect: bool) -> Line:
    """Return the variant count, F, PP.H4 and the sample and case counts of `estimate`."""
    parts, paths = [], [path, f"cohort.outcomes.{estimate.outcome}"]
    if results.instrument and results.instrument.f:
        parts.append(format_instrument(results.instrument, results.question.kind))
        paths += ["instrument.signals", "instrument.f"]
    if coloc := results.colocalisation:
        caveat = " (colocalisation not established)" * (claims_effect and coloc.h4 < SHARED_VARIANT_H4)
        parts.append(f"PP.H4 {format_probability(coloc.h4)}{caveat}")
        paths.append("colocalisation.h4")
    parts.append(format_sample_size(results.cohort.outcomes[estimate.outcome], estimate.n))
    return cite_line(results, f"{', '.join(parts)}.", *paths)


def _describe_verdict_test(results: RunResults) -> Iterator[Line]:
    """Report the MR test behind a verdict that the headline estimate appears to contradict."""
    if results.weighing and (z := results.weighing.genetic_z) is not None:
        test = format_verdict_test(results, results.weighing)
        text = f"The verdict uses {test}, not that estimate alone: MR p {format_p_value(z)}."
        yield cite_line(results, text, "weighing.genetic_z")


def _describe_null_interval(results: RunResults) -> Iterator[Line]:
    """Report the fully adjusted interval, which conditions on any neighbouring signal."""
    cohort = results.cohort
    if results.outcomes and (estimate := results.outcomes.genetic.get(cohort.primary)):
        interval = format_interval(to_natural_direction(estimate, cohort)[1])
        is_nominal = NOMINAL_Z <= abs(estimate.z) < get_bonferroni_z(cohort.proteins)
        caveat = ", not significant at the Bonferroni threshold" * is_nominal
        text = f"Fully adjusted MR: 95% CI {interval}{caveat}."
        yield cite_line(results, text, f"outcomes.genetic.{cohort.primary}")


def _describe_power(results: RunResults) -> Iterator[Line]:
    cohort = results.cohort
    if results.pleiotropy:
        estimate, path = results.pleiotropy.implied, "pleiotropy.implied"
    elif results.effect and results.effect.mr:
        estimate, path = standardise_estimate(results.effect.mr, cohort), "effect.mr"
    else:
        return
    power = compute_power(estimate, get_smallest_effect_sd(cohort))
    size = f"{cohort.smallest_effect or SMALLEST_EFFECT_SD:g} SD"
    if ratio_name := RATIO_NAMES.get(cohort.outcomes[cohort.primary].scale):
        size = f"{ratio_name} {cohort.smallest_effect or SMALLEST_ODDS_RATIO:.2f}"
    percentage = "over 99%" if power > 0.99 else f"{power:.0%}"
    text = f"Power is {percentage} for the smallest effect of interest ({size})."
    yield cite_line(results, text, path, "cohort.smallest_effect")


def _describe_status(results: RunResults, latest: Classification) -> Line:
    """Return the survival alignment and the date of the latest experiment."""
    survival, paths = ALIGNMENT_TEXT[latest.alignment] if latest.alignment else "", []
    if latest.alignment == "unknown" and results.survival:
        deaths, paths = results.survival.deaths, ["survival.deaths"]
        survival = f"{survival[:-1]} ({deaths:,} deaths)." if deaths else "No mortality data."
    experiments = f"Updated after experiments, {latest.date[:10]}." if latest.date else "No experiment yet."
    return cite_line(results, f"{survival} {experiments}".strip(), *paths)


def _describe_nomination(results: RunResults) -> Iterator[Line]:
    yield from describe_failure(results, "nomination", "Nomination")
    if results.nomination is None:
        return
    if not results.nomination.nominees:
        text = "No protein is nominated: none both colocalises with it and mediates the variant's effect."
        yield cite_line(results, text, "nomination.nominees")
    for nominee in results.nomination.nominees:
        text = (
            f"Nominated: {nominee.protein}, from the shared variant {nominee.variant} "
            f"(PP.H4 {format_probability(nominee.h4)})."
        )
        yield cite_line(results, text, "nomination.nominees")
