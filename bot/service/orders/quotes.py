"""Quotes: the price of an experiment, and what it can show."""

import re
from dataclasses import dataclass, replace

from bot.errors import UserError
from bot.service.accounts import Account, Order, load_statement, require_experiment_support
from bot.service.cohort_card import load_experiments
from bot.service.context import ServiceContext
from bot.service.name_resolver import get_name_index
from bot.service.orders.purchase import QUOTE_MINUTES, create_order, make_lab_client
from bot.service.orders.value_of_information import VerdictImpact, predict_verdict_impact
from bot.service.registry import World
from cards.model import Card
from cards.run_results import parse_run_results
from evidence.results import Experiment, ExperimentKind
from ledger.runs import read_run

KIND_ALIASES: dict[str, ExperimentKind] = {
    "knockdown": "knockdown",
    "kd": "knockdown",
    "cell": "cell_perturbation",
    "cells": "cell_perturbation",
    "cp": "cell_perturbation",
    "perturbation": "cell_perturbation",
    "cellperturbation": "cell_perturbation",
}
KIND_DESCRIPTIONS: dict[ExperimentKind, str] = {
    "cell_perturbation": "Shows if lowering the protein affects the disease at baseline, with noise.",
    "knockdown": (
        "Shows what lowering the protein does to the disease and to survival over five years, "
        "delayed effects included, with no added noise."
    ),
}
KIND_LIMITATIONS: dict[ExperimentKind, str] = {
    "cell_perturbation": (
        "A cell perturbation cannot detect a delayed effect, so a null result does not exclude a protein "
        "that acts late. It says little about survival."
    ),
    "knockdown": "It cannot show whether a drug would be safe, or what raising the protein would do.",
}


@dataclass(frozen=True)
class Quote:
    """`existing_result` is set, and the price is 0, if an identical experiment was already bought.

    `impact` is None in that case, and when no card was given.
    """

    order: Order
    world: str
    available: int
    existing_result: Experiment | None
    impact: VerdictImpact | None
    warning: str | None

    @property
    def balance_after(self) -> int:
        return self.available - self.order.price

    @property
    def title(self) -> str:
        return f"{self.order.title} in {self.world}"

    @property
    def lines(self) -> list[str]:
        """The body of the quote, as plain text."""
        price = (
            f"Free: already bought on {self.existing_result.date}"
            if self.existing_result
            else f"Price ${self.order.price:,}"
        )
        lines = [
            f"{price}. Balance afterwards ${self.balance_after:,} of ${self.order.account.cap:,}.",
            KIND_DESCRIPTIONS[self.order.kind],
            KIND_LIMITATIONS[self.order.kind],
            self.impact.text if self.impact else None,
            self.warning,
            f"This quote is valid for {QUOTE_MINUTES} minutes.",
        ]
        return [line for line in lines if line]


def parse_experiment_kind(text: str) -> ExperimentKind:
    """Parse `text`, ignoring letter case and separators."""
    if kind := KIND_ALIASES.get(re.sub(r"[\W_]", "", text.casefold())):
        return kind
    raise UserError(f"Unknown experiment kind {text[:40]!r}. Use knockdown (KD) or cell_perturbation (cell).")


def create_quote(
    context: ServiceContext,
    world: World,
    account: Account,
    protein: str,
    kind: str,
    requester: str,
    *,
    card: Card | None = None,
    reply_to: str | None = None,
) -> Quote:
    """Create an order for `confirm_order`, or raise a user error if `account` cannot pay.

    `protein` and `kind` are raw user input. `card` is that of the protein or of one collinear with it.
    `reply_to` is stored with the order and not read here.
    """
    require_experiment_support(world)
    experiment_kind = parse_experiment_kind(kind)
    make_lab_client(account)
    order = create_order(
        context,
        account,
        _resolve_protein(context, world, protein, card),
        experiment_kind,
        requester,
        reply_to,
    )
    balance = load_statement(context, account)
    existing_result = balance.find_result(order.protein, experiment_kind)
    return Quote(
        order=order,
        world=world.name,
        available=balance.available,
        existing_result=existing_result,
        impact=_predict_order_impact(context, order, card) if card and not existing_result else None,
        warning=None if existing_result else _format_duplicate_warning(order, balance.confirmed_orders),
    )


def _resolve_protein(context: ServiceContext, world: World, text: str, card: Card | None) -> str:
    """Use the exact name in the card's next step, or else the index already built for its outcome."""
    if card and text == card.next_step.protein:
        return text
    outcome = parse_run_results(read_run(context.ledger, card.run)).question.outcome if card else None
    molecule = get_name_index(context.open_analysis(world, outcome).index).resolve_name(text)
    if molecule.kind != "protein":
        raise UserError(f"{molecule.name} is a metabolite, and a lab perturbs only proteins.")
    return molecule.name


def _predict_order_impact(context: ServiceContext, order: Order, card: Card) -> VerdictImpact | None:
    results = parse_run_results(read_run(context.ledger, card.run))
    if results.question.kind != "protein":
        return None
    experiments = load_experiments(context, order.account)
    return predict_verdict_impact(replace(results, experiments=experiments), order.protein, order.kind)


def _format_duplicate_warning(order: Order, confirmed_orders: list[Order]) -> str | None:
    for other in reversed(confirmed_orders):
        if (other.protein, other.kind) != (order.protein, order.kind):
            continue
        if other.held:
            return (
                f"Order {other.id} for the same experiment is not settled. If it delivers, this one is free."
            )
        if other.cost:
            return (
                f"Order {other.id} for the same experiment was charged with no result. This one pays again."
            )
    return None
