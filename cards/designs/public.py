"""A card from the public sources, on one gene or metabolite and one disease."""

from typing import Any

from cards.classifiers.public import classify_public_pair, classify_state
from cards.designs import two_sample
from cards.designs.base import Design, FigureInfo, FirstScreen
from cards.public_results import SECTION_TOOLS, PublicResults
from cards.sections.public import analysis, effectors, retrieved, summary
from cards.sections.public.timeline import list_timeline_rows

RETRIEVED_TOOLS = (
    "published_coloc",
    "pair_evidence",
    *(t for tools in SECTION_TOOLS.values() for t in tools),
)


def build_first_screen(results: PublicResults) -> FirstScreen:
    classification = classify_public_pair(results)
    return FirstScreen(
        title=results.subtitle,
        headline=summary.format_public_headline(results, classification),
        summary=summary.build_summary(results, classification),
        next_step=summary.choose_next_step(results, classification),
        status=classify_state(results),
        classification=classification,
    )


def serialise_public_evidence(results: PublicResults) -> dict[str, Any]:
    """A tool that failed, did not apply or was not fetched is null."""
    values = {tool: getattr(results, tool) for tool in ("names", *RETRIEVED_TOOLS)}
    return {tool: value and value.model_dump(mode="json") for tool, value in values.items()}


def serialise_results(results: PublicResults) -> dict[str, Any]:
    computed = two_sample.serialise_results(results.pair) if results.pair else {"sensitivity": None}
    return computed | {
        "coloc": results.set_coloc and results.set_coloc.model_dump(),
        "signals": results.signals.model_dump()["signals"] if results.signals else [],
        "effectors": [
            each.gene.model_dump()
            | {"variant": each.variant, "study_id": each.study_id, "source": "open_targets"}
            for each in effectors.list_effectors(results)
        ],
        "public": serialise_public_evidence(results),
    }


DESIGN = Design[PublicResults](
    PublicResults,
    build_first_screen,
    {
        "tested": ("Study design", analysis.describe_design),
        "instrument": ("Instruments", analysis.describe_instruments),
        "effect": ("Effect estimates, computed here", analysis.describe_effect),
        "locus": ("Colocalisation", analysis.describe_colocalisation),
        "biases": ("Bias checks", analysis.describe_biases),
        "effectors": ("Effector genes", effectors.describe_effectors),
        "genetics": ("Genetic association", retrieved.describe_genetics),
        **retrieved.TARGET_SECTIONS,
        "literature": ("Literature", retrieved.describe_literature),
        "unchecked": ("Sensitivity analyses and limitations", analysis.describe_limitations),
        "sources": ("Sources", retrieved.describe_sources),
    },
    {
        FigureInfo("forest", "Forest plot"): lambda results: (
            results.mr
            or results.published_estimates
            or (results.replication and results.replication.estimate)
        ),
        FigureInfo("instruments", "Instruments by study"): lambda results: (
            results.candidates and results.candidates.credible_set_ids
        ),
        FigureInfo("scatter", "Scatter plot"): lambda results: (
            results.mr and results.mr.method != "wald_ratio"
        ),
        FigureInfo("timeline", "Timeline"): list_timeline_rows,
    },
    "cards.figures.plots.public",
    serialise_results,
)
