"""The first screen, which must stand alone."""

from collections.abc import Iterator

from cards.classifiers.public import list_published_colocalisations
from cards.formatting import format_count, format_list, format_p_value, format_probability
from cards.model import Classification, Line, NextStep
from cards.public_results import PublicResults
from cards.run_results import TwoSampleResults
from cards.sections.citations import cite_line
from cards.sections.headline import format_headline
from cards.sections.public.effectors import list_effectors, summarise_effectors
from cards.sections.public.phrases import format_published_estimate, format_source, list_distinct_estimates
from cards.sections.public.retrieved import has_opposite_estimate
from cards.sections.two_sample import phrases, summary
from cards.sections.two_sample.caveats import list_caveats

USE_COLLECTION = "Add both studies' full summary statistics as a study collection"
NEXT_STEPS = {
    "failed_check": "Ask again later. `targetcard doctor` checks each source.",
    "no_instrument": "Find a GWAS or pQTL study of the exposure, and add it to a study collection.",
    "no_outcome_study": "Ask about a broader disease, or add a GWAS of this one to a study collection.",
    "no_indexed_file": "Download an outcome study's summary statistics, and add them to a study collection.",
    "no_matching_variant": f"{USE_COLLECTION}, with an LD reference for proxies.",
    "colocalisations_disagree": f"{USE_COLLECTION}, with an LD reference for fine-mapping.",
    "distinct_lead_variants": f"{USE_COLLECTION}, with an LD reference for fine-mapping.",
    "signs_conflict": "Check the effect alleles in the original studies.",
    "assays_disagree": "Measure the protein with an assay that does not depend on binding.",
}


def format_public_headline(results: PublicResults, classification: Classification) -> str:
    if results.pair is None:
        return format_headline(classification)
    return summary.format_pair_headline(results.pair.evidence, classification)


def build_summary(results: PublicResults, classification: Classification) -> Iterator[Line]:
    yield Line(text=classification.reason)
    if results.pair and results.mr:
        yield from _describe_estimate(results, results.pair, classification)
    elif results.published_mr and (estimates := list_distinct_estimates(results)):
        text = (
            f"Retrieved from {format_source(results.published_mr.provenance)} and not checked here, the "
            f"strongest of {format_count(len(estimates), 'published estimate')}: "
            f"{format_published_estimate(estimates[0])}, units not stated."
        )
        yield cite_line(results, text, "published_mr.estimates")
    if not results.is_protein:
        yield summarise_effectors(results)
    if has_opposite_estimate(results):
        text = "A published MR estimate has the opposite sign."
        yield cite_line(results, text, "mr.primary", "published_mr.estimates")
    errors = {tool: error for tool, error in results.failures.items() if tool != "prose"}
    paths = [f"{tool}.error" for tool in errors] + ["names.failures"] * bool(results.names.failures)
    messages = [*errors.values(), *(failure.message for failure in results.names.failures)]
    if unreported := [message for message in dict.fromkeys(messages) if message not in classification.reason]:
        yield cite_line(results, f"FAILED, which is not a negative answer: {' '.join(unreported)}", *paths)


def _describe_estimate(
    results: PublicResults, pair: TwoSampleResults, classification: Classification
) -> Iterator[Line]:
    assert pair.mr is not None and pair.instruments is not None
    exposure, outcome, estimate = pair.studies.exposure, pair.studies.outcome, pair.mr.primary
    text = (
        f"Computed here: {phrases.format_estimate(estimate, outcome)} per "
        f"{phrases.format_exposure_unit(exposure)}, MR p {format_p_value(estimate.z)}."
    )
    yield cite_line(results, text, "mr.primary")
    count = len(pair.instruments.variants)
    text = format_count(count, "cis variant" if results.is_protein else "variant")
    text += f"{' genome-wide' * (not results.is_protein)}, "
    text += f"{'mean ' * (count > 1)}F {pair.instruments.mean_f:,.0f}"
    paths = ["instruments.variants"]
    if results.set_coloc:
        text += f", PP.H4 {format_probability(results.set_coloc.h4)}"
        paths.append("set_coloc.h4")
    if results.is_protein and (row := next(iter(list_published_colocalisations(results).values()), None)):
        text += f" (retrieved: PP.H4 {format_probability(row.h4)})"
        paths.append("published_coloc.colocalisations")
    yield cite_line(results, f"{text}.", *paths)
    if classification.verdict == "no_support" or classification.rule == "underpowered":
        yield summary.describe_power(pair)
    if classification.verdict == "driver" and outcome.higher_is_worse is None:
        text = "No direction is given, because it is not known whether a higher outcome is worse."
        yield cite_line(results, text, "studies.outcome.higher_is_worse")
    text = (
        f"Exposure: {exposure.file} ({phrases.format_sample(exposure)}). "
        f"Outcome: {outcome.file} ({phrases.format_sample(outcome)})."
    )
    yield cite_line(results, text, "studies.exposure", "studies.outcome")
    for caveat in list_caveats(pair.evidence):
        if caveat.is_raised:
            yield cite_line(results, caveat.text, caveat.path)


def choose_next_step(results: PublicResults, classification: Classification) -> NextStep:
    symbols = [effector.gene.symbol for effector in list_effectors(results)]
    if symbols and classification.verdict == "driver":
        return NextStep(text=f"Open the card of an effector gene: {format_list(symbols[:3], 'or')}.")
    if classification.rule in NEXT_STEPS or results.pair is None:
        return NextStep(text=NEXT_STEPS[classification.rule])
    return summary.choose_next_step(results.pair.evidence, classification)
