"""A card from summary statistics, on one exposure against every outcome."""

from collections.abc import Iterator
from typing import Any

from cards.classifiers.two_sample import classify_state
from cards.designs.base import Design, FigureInfo, FirstScreen
from cards.formatting import format_list
from cards.model import Classification, Line, NextStep
from cards.ranking import RankedPair, rank_pairs
from cards.run_results import OutcomeScanResults
from cards.sections.citations import cite_line
from cards.sections.two_sample import phrases, summary

MAX_SUMMARY_ROWS = 6
MAX_SECTION_ROWS = 200


def build_first_screen(results: OutcomeScanResults) -> FirstScreen:
    ranked = rank_pairs(results.outcome_scan.pairs)
    causal = [row for row in ranked if row.classification.verdict == "driver"]
    classification = _combine_classifications(ranked)
    lines = [
        Line(text=classification.reason),
        *(_describe_row(results, row) for row in ranked[:MAX_SUMMARY_ROWS]),
    ]
    if len(ranked) > MAX_SUMMARY_ROWS:
        lines.append(Line(text=f"And {len(ranked) - MAX_SUMMARY_ROWS:,} more outcomes."))
    return FirstScreen(
        title=results.subtitle,
        headline=f"LIKELY CAUSAL FOR {len(causal) or 'NONE'} OF {len(ranked):,} OUTCOMES",
        summary=lines,
        next_step=NextStep(text="Open an outcome's own card for its checks and caveats."),
        status=min((classify_state(row.evidence) for row in ranked), key=lambda status: status.state),
        classification=classification,
    )


def _combine_classifications(ranked: list[RankedPair]) -> Classification:
    """Return the first outcome's verdict, with no direction if causal outcomes call for opposite ones."""
    first = ranked[0]
    labels = {
        direction: [
            row.evidence.studies.outcome.label
            for row in ranked
            if row.classification.verdict == "driver" and row.classification.direction == direction
        ]
        for direction in ("inhibit", "activate")
    }
    reason = f"Effects are per {phrases.format_exposure_unit(first.evidence.studies.exposure)}."
    if all(labels.values()):
        benefits, harms = (format_list(names, max_items=4) for names in labels.values())
        reason = f"Inhibition is predicted to help {benefits}, but to worsen {harms}. {reason}"
        return first.classification.model_copy(update={"reason": reason, "direction": None})
    return first.classification.model_copy(update={"reason": reason})


def _describe_row(results: OutcomeScanResults, row: RankedPair) -> Line:
    outcome, mr = row.evidence.studies.outcome, row.evidence.mr
    text = f"{outcome.label}: {summary.format_pair_headline(row.evidence, row.classification).lower()}"
    if mr and row.fdr is not None:
        text += f"; {phrases.format_estimate(mr.primary, outcome)}, FDR {phrases.format_small_p(row.fdr)}"
    elif row.evidence.failures:
        text += "; a step FAILED"
    return cite_line(results, f"{text}.", "outcome_scan.pairs")


def describe_outcomes(results: OutcomeScanResults) -> Iterator[Line]:
    for row in rank_pairs(results.outcome_scan.pairs)[:MAX_SECTION_ROWS]:
        line = _describe_row(results, row)
        yield line.model_copy(update={"text": f"{line.text} {row.classification.reason}"})


def serialise_results(results: OutcomeScanResults) -> dict[str, Any]:
    return {
        "design": "two_sample",
        "outcomes": [row.to_json() for row in rank_pairs(results.outcome_scan.pairs)],
    }


DESIGN = Design[OutcomeScanResults](
    OutcomeScanResults,
    build_first_screen,
    {"outcomes": ("Outcomes", describe_outcomes)},
    {
        FigureInfo("outcomes", "Forest plot"): lambda results: any(
            pair.mr for pair in results.outcome_scan.pairs
        )
    },
    "cards.figures.plots.two_sample",
    serialise_results,
)
