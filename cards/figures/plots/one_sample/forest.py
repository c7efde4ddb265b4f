"""Every estimate of the molecule's effect, with a panel for each scale."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from cards.figures.interval_plot import Interval, draw_intervals, format_number
from cards.figures.layout import GREY, format_subtitle, new_page
from cards.figures.model import Figure, make_source
from cards.formatting import NEGATED_PREFIX, RATIO_NAMES, capitalise_first, to_natural_direction
from cards.run_results import RunResults
from evidence.results import Z_95, Estimate

CAPTION = (
    "MR estimates (filled squares) and observational estimates (open circles) by outcome. Bars are 95% CIs, "
    "with an arrow where truncated. Each scale has its own axis, and the key says which side is worse. "
    "LOO is leave-one-out: MR without that variant."
)

ROWS = (
    ("effect", "mr", "MR", True),
    ("sensitivity", "ivw", "MR, IVW", True),
    ("sensitivity", "weighted_median", "MR, weighted median", True),
    ("sensitivity", "egger", "MR-Egger", True),
    ("sensitivity", "leave_one_out", "LOO {}", True),
    ("mortality", "genetic", "MR", True),
    ("outcomes", "genetic", "MR, fully adjusted", True),
    ("survival", "genetic", "MR, fully adjusted", True),
    ("confounding", "crude", "Unadjusted", False),
    ("effect", "observational", "With covariates", False),
    ("mortality", "observational", "With covariates", False),
    ("confounding", "covariates", "With covariates", False),
    ("confounding", "factors", "+ latent factors", False),
    ("confounding", "joint", "+ other proteins", False),
    ("survival", "adjusted", "Fully adjusted", False),
    ("outcomes", "within_genotype", "Adjusted for cis-pQTLs", False),
)
"""The tool, its field, the row's label, and whether the estimate is genetic."""


@dataclass(frozen=True)
class Row:
    tool: str
    field: str
    label: str
    genetic: bool
    estimate: Estimate
    outcome_label: str


def draw_figure(results: RunResults) -> Figure:
    rows = list(_collect_rows(results))
    panels: dict[tuple[str, str], dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row in sorted(rows, key=lambda row: row.estimate.outcome != results.cohort.primary):
        scale, outcome = row.estimate.scale, row.estimate.outcome
        panels[scale, outcome if scale == "unit" else ""][outcome].append(row)
    with new_page("Effect estimates", format_subtitle(results)) as page:
        primary = results.cohort.outcomes[results.cohort.primary].label
        orientation = "right is worse"
        if primary.startswith(NEGATED_PREFIX):
            orientation = f"lower {primary.removeprefix(NEGATED_PREFIX)} is worse"
        page.add_paragraph(f"■ MR    ○ observational    {orientation}", color=GREY)
        for (axis, unit_of), outcomes in panels.items():
            page.y += 0.08
            label = f"{_format_axis_name(results, axis, unit_of)} per SD of {results.question.kind}"
            draw_intervals(page, _make_intervals(outcomes), label, ratio=axis in RATIO_NAMES)
        png = page.to_png()
    fields: dict[str, list[str]] = defaultdict(list)
    for row in rows:
        fields[row.tool].append(row.field)
    sources = tuple(make_source(results, tool, *names) for tool, names in fields.items())
    return Figure(png, CAPTION, _format_alt_text(results, rows), sources)


def _collect_rows(results: RunResults) -> Iterator[Row]:
    """A model fitted by two tools is yielded once, from the tool that the card quotes."""
    drawn: set[tuple[str, str]] = set()
    for tool, field, label, genetic in ROWS:
        value = getattr(getattr(results, tool), field, None)
        for key, estimate in value.items() if isinstance(value, dict) else [(None, value)]:
            if estimate is not None and (estimate.outcome, label.format(key)) not in drawn:
                drawn.add((estimate.outcome, label.format(key)))
                outcome_label, natural = to_natural_direction(estimate, results.cohort)
                yield Row(
                    tool,
                    f"{field}.{key}" if key else field,
                    label.format(key),
                    genetic,
                    natural,
                    outcome_label,
                )


def _make_intervals(outcomes: dict[str, list[Row]]) -> list[Interval | str]:
    lines: list[Interval | str] = []
    for rows in outcomes.values():
        lines.append(capitalise_first(rows[0].outcome_label))
        lines += [Interval(row.label, row.estimate.beta, Z_95 * row.estimate.se, row.genetic) for row in rows]
    return lines


def _format_axis_name(results: RunResults, scale: str, outcome: str) -> str:
    if scale != "unit":
        return capitalise_first(RATIO_NAMES.get(scale, "SD of outcome"))
    info = results.cohort.outcomes.get(outcome)
    return f"Change in {info.unit if info and info.unit else 'its own units'}"


def _format_alt_text(results: RunResults, rows: list[Row]) -> str:
    sentences = [f"Forest plot of {len(rows)} estimates for {results.question.molecule}."]
    for row in [row for row in rows if row.tool in ("effect", "mortality")] or rows[:1]:
        estimate = row.estimate
        value, low, high = (
            format_number(bound, ratio=estimate.scale in RATIO_NAMES)
            for bound in (estimate.beta, estimate.ci_low, estimate.ci_high)
        )
        scale = _format_axis_name(results, estimate.scale, estimate.outcome)
        kind = "MR" if row.genetic else "Observational"
        sentences.append(f"{kind}, {row.outcome_label}: {value} ({low} to {high}; {scale}).")
    return " ".join(sentences)
