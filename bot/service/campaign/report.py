"""The campaign report, for a portfolio lead. It contains aggregates only."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from bot.service.accounts import Order
from bot.service.campaign.target_selection import TargetSelection
from bot.service.screen import ScreenedTarget, ScreenResult
from cards.figures.plots.one_sample.proteome import draw_screen
from cards.formatting import (
    capitalise_first,
    format_dollars,
    format_estimate,
    format_list,
    format_probability,
    to_natural_direction,
)
from cards.model import Card
from cards.render.html import card_fragment, environment
from cards.sections.headline import format_headline, get_verdict_label
from cards.sections.one_sample.summary import ALIGNMENT_TEXT
from evidence.results import PRICES
from ledger.models import RunRecord


@dataclass(frozen=True)
class CampaignReport:
    """`reliability` is the proportion of outcome variance that is not measurement error, if estimated."""

    screen: ScreenResult
    selection: TargetSelection
    cards: Mapping[str, Card]
    records: Mapping[str, RunRecord]
    budget: int
    orders: list[Order]
    stop_reason: str
    reliability: float | None

    @property
    def spent(self) -> int:
        return sum(order.cost for order in self.orders)

    @property
    def summary(self) -> list[str]:
        selection = self.selection
        drivers, bets = (
            [
                f"{target.protein} ({target.classification.direction or 'direction unknown'})"
                for target in selection.drivers
                if target.classification.verdict == verdict
            ]
            for verdict in ("driver", "insufficient")
        )
        counts = Counter(get_verdict_label(target.classification) for target in self.screen.ranked)
        sets = [
            format_list([target.protein for target in members], "or") for members in selection.unresolved_sets
        ]
        surrogates = [target.protein for target in selection.surrogates]
        lines = [
            f"{self.screen.world}: {len(self.screen.ranked):,} proteins tested.",
            f"Likely causal: {format_list(drivers, max_items=25) or 'none found'}.",
            bets and f"Also claimed, on inconclusive evidence: {format_list(bets, max_items=25)}.",
            sets and f"Unresolved: {'; '.join(sets)}.",
            surrogates and f"Surrogates, not to be advanced: {format_list(surrogates)}.",
            f"Associations rejected in the submission: {len(selection.rejected)}.",
            f"All verdicts: {', '.join(f'{count:,} {label}' for label, count in counts.items())}.",
            f"Spent {format_dollars(self.spent)} of {format_dollars(self.budget)}. {self.stop_reason}",
        ]
        return [line for line in lines if isinstance(line, str)]

    def render_html(self) -> str:
        all_results, selection = [target.results for target in self.screen.ranked], self.selection
        highlighted = [
            *selection.drivers,
            *(members[0] for members in selection.unresolved_sets),
            *selection.surrogates,
        ]
        plottable = any(item.weighing and item.weighing.genetic_z is not None for item in all_results)
        return (
            environment("bot.service.campaign")
            .get_template("report.html")
            .render(
                report=self,
                plot=draw_screen(all_results, [target.protein for target in highlighted])
                if plottable
                else None,
                fragments={name: card_fragment(record) for name, record in self.records.items()},
                headlines={
                    target.protein: format_headline(target.classification) for target in self.screen.ranked
                },
                alignment_text=ALIGNMENT_TEXT,
                format_evidence=_format_evidence,
                dollars=format_dollars,
                format_resolution_cost=_format_resolution_cost,
            )
        )


def _format_evidence(target: ScreenedTarget) -> str:
    """Format the causal probability, and the fully adjusted MR estimate with its FDR."""
    parts, cohort = (
        [f"causal probability {format_probability(target.classification.chance or 0)}"],
        target.results.cohort,
    )
    if target.estimate and target.fdr is not None:
        label, estimate = to_natural_direction(target.estimate, cohort)
        parts.append(
            f"fully adjusted MR on {label} {format_estimate(estimate, cohort)}, FDR {target.fdr:.2g}"
        )
    return f"{capitalise_first('; '.join(parts))}."


def _format_resolution_cost(members: list[ScreenedTarget]) -> str:
    """Format the cost range: the first member tested is causal, or all need a knockdown."""
    classification = members[0].classification
    min_cost = PRICES["knockdown" if classification.delayed else "cell_perturbation"]
    max_cost = PRICES["knockdown"] * (1 if classification.favoured else len(members))
    return (
        format_dollars(max_cost)
        if min_cost == max_cost
        else f"{format_dollars(min_cost)} to {format_dollars(max_cost)}"
    )
