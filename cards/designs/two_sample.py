"""A card from summary statistics, on one exposure and one outcome."""

from typing import Any

from cards.classifiers.two_sample import classify_pair, classify_state
from cards.designs.base import Design, FigureInfo, FirstScreen, serialise_estimate
from cards.run_results import TwoSampleResults
from cards.sections.two_sample import details, phrases, strobe_mr, summary


def build_first_screen(results: TwoSampleResults) -> FirstScreen:
    classification = classify_pair(results.evidence)
    return FirstScreen(
        title=results.subtitle,
        headline=summary.format_pair_headline(results.evidence, classification),
        summary=summary.build_summary(results, classification),
        next_step=summary.choose_next_step(results.evidence, classification),
        status=classify_state(results.evidence),
        classification=classification,
    )


def serialise_results(results: TwoSampleResults) -> dict[str, Any]:
    mr, instruments = results.mr, results.instruments
    data = results.evidence.model_dump(exclude={"mr", "failures"})
    if mr and instruments:
        lead = instruments.variants[0]
        names = ("lead_wald_ratio", "egger_intercept", *phrases.ESTIMATOR_LABELS)
        data["instrument"] = lead.model_dump() | {"f": instruments.mean_f, "count": len(instruments.variants)}
        data["mr"] = serialise_estimate(mr.primary) | {"method": mr.method}
        data["sensitivity"] = mr.model_dump(exclude={"primary", "method"}) | {
            name: serialise_estimate(getattr(mr, name)) for name in names if getattr(mr, name)
        }
    return {"sensitivity": None} | data


DESIGN = Design[TwoSampleResults](
    TwoSampleResults,
    build_first_screen,
    {
        "tested": ("Study design", details.describe_design),
        "instrument": ("Instruments", details.describe_instruments),
        "effect": ("Effect estimates", details.describe_effect),
        "locus": ("Colocalisation", details.describe_colocalisation),
        "sharing": ("Other exposures at the locus", details.describe_other_exposures),
        "biases": ("Bias checks", details.describe_biases),
        "target": ("Tractability and safety", details.describe_target),
        "unchecked": ("Sensitivity analyses and limitations", details.describe_sensitivity),
        "strobe": ("STROBE-MR checklist", strobe_mr.list_checklist_items),
    },
    {
        FigureInfo("forest", "Forest plot"): lambda results: results.mr,
        FigureInfo("locus", "Locus plots"): lambda results: results.regional_plot,
        FigureInfo("scatter", "Scatter plot"): lambda results: (
            results.mr and results.mr.method != "wald_ratio"
        ),
        FigureInfo("leave_one_out", "Leave-one-out"): lambda results: results.mr and results.mr.leave_one_out,
    },
    "cards.figures.plots.two_sample",
    serialise_results,
)
