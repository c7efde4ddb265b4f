"""The first screen, which must stand alone."""

from collections.abc import Iterator

from cards.classifiers.two_sample import find_shared_signals, is_smallest_effect_excluded
from cards.formatting import capitalise_first, format_count, format_list, format_p_value, format_probability
from cards.model import Classification, Line, NextStep
from cards.run_results import TwoSampleResults
from cards.sections.citations import cite_line
from cards.sections.headline import format_headline
from cards.sections.two_sample import phrases
from cards.sections.two_sample.caveats import list_caveats
from evidence.results.two_sample import PairEvidence

NEXT_STEPS = {
    "failed_check": "Correct the input, check it with `targetcard world check`, and ask again.",
    "no_instrument": "Use a larger study of the exposure, or an outcome study that has its variants.",
    "weak_instruments": "Use a larger study of the exposure, or a stricter p threshold.",
    "signals_disagree": (
        "Find out what each signal does: one may alter assay binding, or act in another tissue."
    ),
    "secondary_signal_possible": "Fine-map the locus with a matching LD reference, to test each signal.",
    "distinct_lead_variants": (
        "Fine-map the locus with a matching LD reference, and add neighbouring genes' QTLs."
    ),
    "colocalisation_inconclusive": "Use a larger outcome study, or fine-map with a matching LD reference.",
    "colocalisation_untestable": "Supply both studies' full summary statistics for the locus.",
    "mhc": "Use HLA fine-mapping or an experiment.",
    "single_locus_biomarker": (
        "Use genome-wide instruments, or name the locus's `gene` to ask about that gene."
    ),
    "too_few_loci": "Use a larger study of the exposure, with more loci.",
    "estimators_disagree": "Adjust for correlated exposures by multivariable MR (`targetcard mr`).",
    "one_locus_dominates": "Ask about the gene at that locus.",
    "steiger_reversed": "Run MR in the opposite direction.",
    "neighbour_colocalises": "Look at the neighbouring gene's card.",
    "smallest_effect_excluded": "Do not advance this target for this outcome on genetic grounds.",
}
LARGER_STUDY = "Repeat with a larger outcome study."


def format_pair_headline(evidence: PairEvidence, classification: Classification) -> str:
    """A biomarker is lowered or raised. Only a gene or its product is inhibited or activated."""
    exposure, headline = evidence.studies.exposure, format_headline(classification)
    if classification.verdict != "driver" or exposure.gene:
        return headline
    if evidence.harmonisation and evidence.harmonisation.scope == "cis":
        headline = headline.replace("CAUSAL", "CAUSAL AT THIS LOCUS")
    return headline.replace("INHIBIT", "LOWER").replace("ACTIVATE", "RAISE")


def build_summary(results: TwoSampleResults, classification: Classification) -> Iterator[Line]:
    evidence = results.evidence
    exposure, outcome = evidence.studies.exposure, evidence.studies.outcome
    yield Line(text=classification.reason)
    if evidence.mr and evidence.instruments:
        estimate = evidence.mr.primary
        text = (
            f"{capitalise_first(phrases.format_estimate(estimate, outcome))} per "
            f"{phrases.format_exposure_unit(exposure)}, MR p {format_p_value(estimate.z)}."
        )
        yield cite_line(results, text, "mr.primary")
        yield _describe_support(results)
        if classification.verdict == "no_support" or classification.rule == "underpowered":
            yield describe_power(results)
    if classification.verdict in ("driver", "unresolved"):
        yield from _explain_direction(results, classification)
    text = f"Exposure: {phrases.format_study(exposure)}. Outcome: {phrases.format_study(outcome)}."
    yield cite_line(results, text, "studies.exposure", "studies.outcome")
    for caveat in list_caveats(evidence):
        if caveat.is_raised:
            yield cite_line(results, caveat.text, caveat.path)


def describe_power(results: TwoSampleResults) -> Line:
    evidence = results.evidence
    assert evidence.mr is not None
    estimate, outcome = evidence.mr.primary, evidence.studies.outcome
    power = phrases.compute_power(estimate, evidence.studies.smallest_effect_per_unit)
    assumption = "" if evidence.studies.exposure.trait_sd else ", if a unit is one SD"
    text = (
        f"Power is {'over 99%' if power > 0.99 else f'{power:.0%}'} for the smallest effect of interest "
        f"({phrases.format_effect(estimate, outcome, outcome.smallest_effect)} per SD{assumption})."
    )
    if is_smallest_effect_excluded(evidence):
        text += " The interval excludes an effect that large."
    return cite_line(results, text, "mr.primary", "studies.outcome.smallest_effect")


def choose_next_step(evidence: PairEvidence, classification: Classification) -> NextStep:
    if classification.verdict == "unresolved":
        names = format_list([evidence.studies.exposure.name, *classification.unresolved_with])
        return NextStep(text=f"Perturb each of {names}, or look for a coding variant in one of them.")
    if classification.verdict == "driver":
        return NextStep(text="Replicate in an independent study, and check other outcomes for harm.")
    return NextStep(text=NEXT_STEPS.get(classification.rule, LARGER_STUDY))


def _describe_support(results: TwoSampleResults) -> Line:
    evidence = results.evidence
    assert evidence.instruments is not None
    is_cis = evidence.harmonisation is not None and evidence.harmonisation.scope == "cis"
    count = len(evidence.instruments.variants)
    parts = [
        format_count(count, "cis variant" if is_cis else "variant") + " genome-wide" * (not is_cis),
        f"{'mean ' * (count > 1)}F {evidence.instruments.mean_f:,.0f}",
    ]
    paths = ["instruments.variants"]
    if evidence.coloc:
        parts.append(f"PP.H4 {format_probability(evidence.coloc.h4)}")
        paths.append("coloc.h4")
    elif "coloc" in evidence.failures:
        parts.append("colocalisation FAILED")
    else:
        parts.append("PP.H4 not testable" if is_cis else "no single locus to colocalise")
    if signals := find_shared_signals(evidence):
        parts.append(f"best signal's PP.H4 {format_probability(max(signal.h4 for signal in signals))}")
        paths.append("coloc_susie.pairs")
    return cite_line(results, f"{', '.join(parts)}.", *paths)


def _explain_direction(results: TwoSampleResults, classification: Classification) -> Iterator[Line]:
    evidence = results.evidence
    assert evidence.mr is not None
    exposure, outcome = evidence.studies.exposure, evidence.studies.outcome
    if outcome.higher_is_worse is None:
        text = f"No direction is given, because `higher_is_worse` is not set for {outcome.label}."
        yield cite_line(results, text, "studies.outcome.higher_is_worse")
    elif phrases.is_biomarker_weighted(exposure):
        change = "lower" if (evidence.mr.primary.beta > 0) == outcome.higher_is_worse else "raise"
        text = (
            f"A drug should act on {exposure.gene} so as to {change} {exposure.label}. This does not show "
            f"that {exposure.label} itself is causal."
        )
        yield cite_line(results, text, "mr.primary", "studies.exposure.gene")
    elif exposure.gene is None and evidence.harmonisation and evidence.harmonisation.scope == "cis":
        text = (
            f"This concerns the gene at this locus, and does not show that {exposure.label} itself is causal."
        )
        yield cite_line(results, text, "harmonisation.region")
    elif classification.verdict == "unresolved" and classification.direction:
        yield Line(text=f"If this one is causal, a drug should {classification.direction} it.")
