"""A card on a cohort."""

from collections.abc import Callable, Iterator
from typing import Any

from cards.designs.base import Design, FigureInfo, FirstScreen, serialise_estimate
from cards.model import Line, SectionKey
from cards.run_results import RunResults
from cards.sections.headline import format_headline
from cards.sections.one_sample import biases, genetics, prospects, summary
from cards.sections.one_sample.next_step import choose_next_step
from cards.verdict import classify_before_experiments, classify_target, get_estimate_status

SECTIONS: dict[SectionKey, tuple[str, Callable[[RunResults], Iterator[Line]]]] = {
    "tested": ("Study design", genetics.describe_design),
    "instrument": ("Instrument", genetics.describe_instrument),
    "effect": ("Effect estimates", genetics.describe_effect),
    "locus": ("Colocalisation", genetics.describe_colocalisation),
    "sharing": ("Other associated proteins", genetics.describe_associated_proteins),
    "biases": ("Bias checks", biases.describe_biases),
    "survival": ("Survival", prospects.describe_survival),
    "experiments": ("Experiments", prospects.describe_experiments),
    "target": ("Tractability and safety", prospects.describe_tractability),
    "unchecked": ("Sensitivity analyses and limitations", genetics.describe_sensitivity),
}
FIGURES: dict[FigureInfo, Callable[[RunResults], object]] = {
    FigureInfo("forest", "Forest plot"): lambda results: (
        results.effect or results.confounding or results.mortality
    ),
    FigureInfo("locus", "Locus plots"): lambda results: results.locus and results.locus.variant,
    FigureInfo("genotype", "Outcome by genotype"): lambda results: (
        results.by_genotype and results.by_genotype.groups
    ),
    FigureInfo("survival", "Survival curves"): lambda results: (
        results.survival_curves and results.survival_curves.curves
    ),
    FigureInfo("experiments", "Experiment results"): lambda results: results.completed_experiments,
    FigureInfo("proteome", "Proteome-wide plot"): lambda results: (
        results.proteome and results.proteome.association_z
    ),
}


def build_first_screen(results: RunResults) -> FirstScreen:
    latest, before = classify_target(results), classify_before_experiments(results)
    return FirstScreen(
        title=f"{results.question.molecule} · {results.cohort_label}",
        headline=format_headline(latest),
        summary=summary.build_summary(results, latest, before),
        next_step=choose_next_step(results, latest),
        status=get_estimate_status(results),
        classification=latest,
        observational=before,
    )


def serialise_results(results: RunResults) -> dict[str, Any]:
    instrument, effect, nomination = results.instrument, results.effect, results.nomination
    return {
        "instrument": instrument.model_dump() if instrument and instrument.variant else None,
        "mr": serialise_estimate(effect.mr) if effect and effect.mr else None,
        "observational": serialise_estimate(effect.observational) if effect else None,
        "coloc": results.colocalisation.model_dump() if results.colocalisation else None,
        "nominated": [nominee.protein for nominee in nomination.nominees] if nomination else None,
        "experiments": [experiment.model_dump() for experiment in results.completed_experiments],
    }


DESIGN = Design(
    RunResults, build_first_screen, SECTIONS, FIGURES, "cards.figures.plots.one_sample", serialise_results
)
