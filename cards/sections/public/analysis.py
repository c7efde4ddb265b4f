"""The sections on what was computed here, and on the checks behind the verdict."""

from collections.abc import Iterator

from cards.classifiers.public import (
    compare_signs,
    list_burden_directions,
    list_neighbours,
    list_published_colocalisations,
)
from cards.classifiers.two_sample import MIN_POSTERIOR
from cards.formatting import format_count, format_list, format_probability
from cards.model import Line
from cards.public_results import SECTION_TOOLS, PublicResults
from cards.sections.citations import cite_line, describe_failure
from cards.sections.public.phrases import MAX_LISTED_ROWS, cite_retrieved, shorten_text
from cards.sections.two_sample import details, phrases
from evidence.results.public import Gene

OPTIONAL_SECTIONS = {
    "drugs": "clinical precedence",
    "safety": "tractability and safety",
    "literature": "literature",
}


def describe_design(results: PublicResults) -> Iterator[Line]:
    exposure, disease = results.names.exposure, results.names.disease
    assert disease is not None
    if isinstance(exposure, Gene):
        name, ids = f"{exposure.symbol}, {exposure.name}", [exposure.id, *exposure.uniprot_ids]
    else:
        name, ids = exposure.name, list(dict.fromkeys([exposure.id, *exposure.chebi_ids]))
    text = f"Resolved: {name} ({', '.join(ids[:4])}); {disease.name} ({disease.id})."
    yield cite_line(results, text, "names.exposure", "names.disease")
    for failure in results.names.failures:
        yield cite_line(results, f"Chemical ids: FAILED, {failure.message}", "names.failures")
    if studies := results.outcome_studies:
        text = (
            f"GWAS of the disease: {studies.total_count:,}. Of the {len(studies.studies):,} largest, "
            f"{len(results.eligible_studies):,} studied it alone."
        )
        yield cite_retrieved(results, "outcome_studies", text, "total_count", "studies")
    yield from describe_failure(results, "outcome_file", "Outcome file")
    if results.outcome_file and (unindexed := results.outcome_file.unindexed_study_ids):
        text = f"No indexed summary statistics in the GWAS Catalog for {format_list(unindexed)}."
        yield cite_line(results, text, "outcome_file.unindexed_study_ids")
    if results.pair is None:
        yield from describe_failure(results, "harmonisation", "Outcome rows")
        return
    study = next(each for each in results.eligible_studies if each.id == results.pair.studies.outcome.file)
    text = f'The outcome study, the largest with an indexed file, reports "{shorten_text(study.trait)}".'
    yield cite_line(results, text, "outcome_studies.studies")
    yield from details.describe_design(results.pair)


def describe_instruments(results: PublicResults) -> Iterator[Line]:
    if (loci := results.exposure_loci) is None:
        return
    noun, excluded = ("cis-pQTL", "trans") if results.is_protein else ("genome-wide", "other study designs")
    text = (
        f"{format_count(loci.total_count, f'{noun} credible set')}, of which {len(loci.credible_sets):,} "
        f"read ({loci.excluded_count:,} excluded as {excluded})."
    )
    if loci.credible_sets:
        text += " Exposure effects are in SD, as Open Targets rescales them from p, frequency and n."
    yield cite_retrieved(results, "exposure_loci", text, "total_count", "excluded_count", "credible_sets")
    if results.pair:
        yield from details.describe_instruments(results.pair)


def describe_effect(results: PublicResults) -> Iterator[Line]:
    if results.pair is None:
        return
    yield from details.describe_effect(results.pair)
    others = [
        (signal, signal.wald_ratio)
        for signal in (results.signals.signals if results.signals and results.is_protein else [])
        if signal.wald_ratio and not signal.is_instrument
    ]
    for signal, estimate in others[:MAX_LISTED_ROWS]:
        text = (
            f"Another cis signal, not pooled because its LD is unknown: {signal.variant} in "
            f"{signal.study_id}, {phrases.format_estimate(estimate, results.pair.studies.outcome)}."
        )
        yield cite_line(results, text, "signals.signals")


def describe_colocalisation(results: PublicResults) -> Iterator[Line]:
    if results.mr is None:
        return
    yield from describe_failure(results, "set_coloc", "Colocalisation")
    if coloc := results.set_coloc:
        text = (
            f"Computed here, from the credible set and {coloc.variant_count:,} outcome variants: "
            f"PP.H4 {format_probability(coloc.h4)} (shared), "
            f"PP.H3 {format_probability(coloc.h3)} (distinct). "
            f"PP.H4 is {format_probability(coloc.h4_sceptical)} with p12 ten times lower."
        )
        paths = (f"set_coloc.{name}" for name in ("h4", "h3", "h4_sceptical", "variant_count"))
        yield cite_line(results, text, *paths)
    elif "set_coloc" not in results.failures:
        cause = (
            "the outcome's rows do not cover the credible set" if results.is_protein else "no single locus"
        )
        yield cite_line(results, f"Not computed here: {cause}.", "harmonisation.scope")
    yield from describe_failure(results, "published_coloc", "Open Targets' colocalisation")
    if results.published_coloc:
        rows = list(list_published_colocalisations(results).values())
        if not rows:
            text = "no credible set of the outcome study overlaps an instrument's, which is not a PP.H4 of 0."
        elif results.is_protein:
            text = f"PP.H4 {format_probability(rows[0].h4)}, PP.H3 {format_probability(rows[0].h3)}."
        else:
            shared_count = sum(row.h4 >= MIN_POSTERIOR for row in rows)
            text = f"{shared_count} of {len(results.instrument_signals)} loci colocalise with the outcome."
        yield cite_retrieved(results, "published_coloc", text, "colocalisations")
    yield from describe_failure(results, "neighbours", "Other proteins at the locus")
    if results.neighbours:
        names = format_list(list(list_neighbours(results))) or "no other protein"
        text = (
            f"{names} among the strongest partners shares the variant in cis. Transcripts were not compared."
        )
        yield cite_retrieved(results, "neighbours", text, "colocalisations")


def describe_biases(results: PublicResults) -> Iterator[Line]:
    if results.pair is None or results.mr is None:
        return
    yield from details.describe_biases(results.pair)
    yield from describe_failure(results, "signals", "Sign checks")
    if signals := results.instrument_signals:
        confirmed_count = sum(signal.has_reported_sign for signal in signals)
        text = (
            f"Sign check: the study's own beta confirms the rescaled one for "
            f"{confirmed_count} of {format_count(len(signals), 'instrument')}."
        )
        yield cite_line(results, text, "signals.signals")
        if study_ids := sorted({study_id for signal in signals for study_id in signal.conflicting_study_ids}):
            text = f"Sign check: the instrument has the opposite effect in {format_list(study_ids)}."
            yield cite_line(results, text, "signals.signals")
    signs = compare_signs(results)
    if count := signs.agreeing_count + signs.conflicting_count:
        text = (
            f"Sign check: our Wald ratio has the sign of Open Targets' colocalisation for "
            f"{signs.agreeing_count} of {format_count(count, 'colocalised instrument')}."
        )
        yield cite_line(results, text, "signals.signals", "published_coloc.colocalisations")
    if directions := sorted(list_burden_directions(results)):
        text = (
            f"Sign check: rare-variant burden tests suggest that a drug should {' or '.join(directions)} it."
        )
        yield cite_line(results, text, "pair_evidence.burden")


def describe_limitations(results: PublicResults) -> Iterator[Line]:
    if results.pair:
        yield from details.describe_sensitivity(results.pair)
    omitted = [
        label
        for key, tools in SECTION_TOOLS.items()
        if (label := OPTIONAL_SECTIONS.get(key)) and results.calls.keys().isdisjoint(tools)
    ]
    if omitted:
        yield Line(text=f"Not assessed on this card: {'; '.join(omitted)}.")
    yield Line(text="Survival was not assessed. Drugs and literature never enter the verdict.")
