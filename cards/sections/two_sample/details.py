"""The sections below the first screen."""

from collections.abc import Iterator

from cards.formatting import format_count, format_list, format_p_value, format_probability
from cards.model import Line
from cards.run_results import TwoSampleResults
from cards.sections.citations import cite_line, describe_failure
from cards.sections.two_sample import phrases
from cards.sections.two_sample.caveats import list_caveats
from cards.sections.two_sample.summary import describe_power
from evidence.results.two_sample import Instruments, InstrumentVariant

MAX_LISTED_ROWS = 10


def describe_design(results: TwoSampleResults) -> Iterator[Line]:
    studies, harmonisation = results.evidence.studies, results.evidence.harmonisation
    text = f"Two-sample MR of {studies.exposure.label} ({studies.exposure.kind}) on {studies.outcome.label}."
    yield cite_line(results, text, "studies.exposure", "studies.outcome")
    for role, study in (("exposure", studies.exposure), ("outcome", studies.outcome)):
        facts = [
            f"file {study.file}" if study.citation else None,
            study.ancestry and f"{study.ancestry} ancestry",
            study.effect_allele_column and f"effect allele in column {study.effect_allele_column}",
        ]
        text = "; ".join(filter(None, [f"{role.capitalize()}: {phrases.format_study(study)}", *facts]))
        yield cite_line(results, f"{text}.", f"studies.{role}")
    yield from describe_failure(results, "harmonisation", "Harmonisation")
    if harmonisation is None:
        return
    locus = (
        f" in {harmonisation.region} ({harmonisation.build or 'build not stated'})"
        if harmonisation.region
        else ""
    )
    text = (
        f"Harmonised {harmonisation.shared_variant_count:,} of {harmonisation.exposure_variant_count:,} "
        f"variants{locus}, matched by {harmonisation.matched_by}."
    )
    yield cite_line(results, text, "harmonisation.shared_variant_count", "harmonisation.region")
    if harmonisation.excluded:
        reasons = "; ".join(f"{count:,} {reason}" for reason, count in harmonisation.excluded.items())
        yield cite_line(results, f"Excluded: {reasons}.", "harmonisation.excluded")
    for warning in harmonisation.warnings:
        yield cite_line(results, warning, "harmonisation.warnings")


def describe_instruments(results: TwoSampleResults) -> Iterator[Line]:
    yield from describe_failure(results, "instruments", "Instrument selection")
    if (instruments := results.evidence.instruments) is None:
        return
    if instruments.variants:
        yield cite_line(results, format_selection_rule(instruments), "instruments.method")
    if (
        instruments.lead
        and instruments.lead_z
        and all(v.variant != instruments.lead for v in instruments.variants)
    ):
        text = (
            f"The exposure's lead variant, {instruments.lead} (p {format_p_value(instruments.lead_z)}), is "
            "not an instrument: it misses the threshold, or could not be aligned with the "
            "outcome or the LD reference."
        )
        yield cite_line(results, text, "instruments.lead", "instruments.lead_z")
    for variant in instruments.variants[:MAX_LISTED_ROWS]:
        yield cite_line(results, _format_variant(variant), "instruments.variants")
    if (rest := len(instruments.variants) - MAX_LISTED_ROWS) > 0:
        yield cite_line(results, f"And {rest:,} more, in the ledger and the JSON.", "instruments.variants")


def format_selection_rule(instruments: Instruments) -> str:
    correlation = "their LD enters the estimate" if instruments.is_correlated else "taken as independent"
    rule = {
        "lead_variant": "the strongest shared variant, as no LD reference covers the locus",
        "ld_clumping": f"clumped at r² {instruments.r2_threshold}; {correlation}",
        "distance_clumping": f"the strongest within 10 Mb; {correlation}",
        "fine_mapping": f"the lead of each SuSiE credible set; {correlation}",
        "supplied": f"as supplied in the file; {correlation}",
    }[instruments.method]
    return (
        f"{format_count(len(instruments.variants), 'variant')} at p under "
        f"{instruments.p_threshold:g}: {rule}."
    )


def _format_variant(variant: InstrumentVariant) -> str:
    allele = f" ({variant.effect_allele})" if variant.effect_allele else ""
    proxy = f", by proxy {variant.proxy} at r² {variant.proxy_r2:.2f}" if variant.proxy else ""
    return (
        f"{variant.variant}{allele}: exposure {variant.exposure_beta:+.3g} (SE {variant.exposure_se:.2g}), "
        f"F {variant.f:,.0f}; outcome {variant.outcome_beta:+.3g} (SE {variant.outcome_se:.2g}){proxy}."
    )


def describe_effect(results: TwoSampleResults) -> Iterator[Line]:
    yield from describe_failure(results, "mr", "MR")
    if (mr := results.evidence.mr) is None:
        return
    studies = results.evidence.studies
    allowance = (
        "allows for the exposure's error" if mr.method == "wald_ratio" else "multiplicative random effects"
    )
    text = (
        f"{phrases.METHOD_LABELS[mr.method]} ({allowance}): "
        f"{phrases.format_estimate(mr.primary, studies.outcome)} per "
        f"{phrases.format_exposure_unit(studies.exposure)}, MR p {format_p_value(mr.primary.z)}."
    )
    yield cite_line(results, text, "mr.primary")
    text = (
        "Strongest variant alone, first-order SE: "
        f"{phrases.format_estimate(mr.lead_wald_ratio, studies.outcome)}."
    )
    yield cite_line(results, text, "mr.lead_wald_ratio")
    yield describe_power(results)


def describe_colocalisation(results: TwoSampleResults) -> Iterator[Line]:
    evidence = results.evidence
    yield from describe_failure(results, "coloc", "Colocalisation")
    if coloc := evidence.coloc:
        text = (
            f"One causal variant for each trait, on {coloc.variants:,} variants: PP.H4 "
            f"{format_probability(coloc.h4)} (shared), PP.H3 {format_probability(coloc.h3)} (distinct)."
        )
        yield cite_line(results, text, "coloc.h4", "coloc.h3", "coloc.variants")
        needed = f"for p12 from {coloc.p12_needed:.1g}" if coloc.p12_needed else "for no plausible p12"
        text = (
            f"Priors p1 {coloc.p1:.2g}, p2 {coloc.p2:.2g}, p12 {coloc.p12:.2g}. PP.H4 is "
            f"{format_probability(coloc.h4_sceptical)} with p12 ten times lower, and reaches 0.8 {needed}."
        )
        yield cite_line(results, text, "coloc.p12", "coloc.h4_sceptical", "coloc.p12_needed")
        if coloc.h3 + coloc.h4 < 0.5:
            yield cite_line(
                results, "Both are low: a trait has too weak a signal to compare.", "coloc.h3", "coloc.h4"
            )
    elif evidence.harmonisation and "coloc" not in evidence.failures:
        is_cis = evidence.harmonisation.scope == "cis"
        cause = (
            "the files hold instruments, not a whole locus" if is_cis else "the instruments span the genome"
        )
        yield cite_line(results, f"Not testable: {cause}.", "harmonisation.shared_variant_count")
    yield from describe_failure(results, "coloc_susie", "coloc-SuSiE")
    if susie := evidence.coloc_susie:
        text = (
            f"coloc-SuSiE on {susie.variants:,} variants: "
            f"{format_count(len(susie.exposure_signals), 'signal')} for the exposure, "
            f"{len(susie.outcome_signals)} for the outcome."
        )
        yield cite_line(results, text, "coloc_susie.exposure_signals", "coloc_susie.outcome_signals")
        if susie.excluded:
            text = f"Excluded for contradicting the LD reference: {format_list(susie.excluded)}."
            yield cite_line(results, text, "coloc_susie.excluded")
        for pair in sorted(susie.pairs, key=lambda pair: -pair.h4)[:3]:
            text = (
                f"{pair.exposure_variant} with {pair.outcome_variant}: PP.H4 {format_probability(pair.h4)}."
            )
            yield cite_line(results, text, "coloc_susie.pairs")
    elif coloc and "coloc_susie" not in evidence.failures:
        yield Line(text="coloc-SuSiE: not run. It needs signed LD for the locus and a signal in the outcome.")


def describe_other_exposures(results: TwoSampleResults) -> Iterator[Line]:
    yield from describe_failure(results, "other_exposures", "Other exposures")
    if (others := results.evidence.other_exposures) is None:
        return
    for other in others.exposures[:MAX_LISTED_ROWS]:
        finding = (
            f"PP.H4 {format_probability(other.h4)}, PP.H3 {format_probability(other.h3)} with the outcome"
        )
        text = f"{other.name} ({other.kind}): {finding}{'' if other.has_instrument else '; no instrument'}."
        yield cite_line(results, text, "other_exposures.exposures")
    for name, error in list(others.failed.items())[:MAX_LISTED_ROWS]:
        yield cite_line(results, f"{name}: FAILED, {error}", "other_exposures.failed")
    text = "A gene that is not in this collection was not compared, and may share the variant."
    yield cite_line(results, text, "other_exposures.exposures")


def describe_biases(results: TwoSampleResults) -> Iterator[Line]:
    evidence = results.evidence
    yield from describe_failure(results, "directionality", "Steiger's test")
    if steiger := evidence.directionality:
        text = (
            f"Steiger's test: the instruments explain {100 * steiger.r2_exposure:.2g}% of the exposure and "
            f"{100 * steiger.r2_outcome:.2g}% of the outcome (p {phrases.format_small_p(steiger.p)})."
        )
        yield cite_line(
            results, text, "directionality.r2_exposure", "directionality.r2_outcome", "directionality.p"
        )
    elif evidence.mr and "directionality" not in evidence.failures:
        yield Line(text="Steiger's test: not testable without both sample sizes.")
    for caveat in list_caveats(evidence):
        yield cite_line(results, caveat.text, caveat.path)


def describe_target(results: TwoSampleResults) -> Iterator[Line]:
    yield Line(text="Tractability, safety and clinical precedence were not assessed.")


def describe_sensitivity(results: TwoSampleResults) -> Iterator[Line]:
    outcome = results.evidence.studies.outcome
    if mr := results.evidence.mr:
        for name, label in phrases.ESTIMATOR_LABELS.items():
            if estimate := getattr(mr, name):
                yield cite_line(
                    results, f"{label}: {phrases.format_estimate(estimate, outcome)}.", f"mr.{name}"
                )
        if labels := [label for name, label in phrases.ESTIMATOR_LABELS.items() if name in mr.not_testable]:
            text = f"Not testable with so few independent variants: {'; '.join(labels)}."
            yield cite_line(results, text, "mr.not_testable")
        if mr.egger_intercept:
            text = (
                f"MR-Egger intercept: {mr.egger_intercept.beta:+.2g}, p "
                f"{format_p_value(mr.egger_intercept.z)}."
            )
            yield cite_line(results, text, "mr.egger_intercept")
        if q := mr.heterogeneity:
            text = f"Cochran's Q: {q.q:,.1f} on {q.df} degrees of freedom, p {phrases.format_small_p(q.p)}."
            yield cite_line(results, text, "mr.heterogeneity")
        if mr.outliers:
            yield cite_line(results, f"Outliers: {format_list(mr.outliers, max_items=5)}.", "mr.outliers")
        if mr.leave_one_out:
            ordered = sorted(mr.leave_one_out.items(), key=lambda item: item[1].beta)
            low, high = (
                f"{phrases.format_effect(e, outcome)} (without {v})" for v, e in (ordered[0], ordered[-1])
            )
            yield cite_line(results, f"Leave-one-out: from {low} to {high}.", "mr.leave_one_out")
    yield Line(text="A lifelong genetic effect is not a drug's effect: dose, tissue and timing differ.")
