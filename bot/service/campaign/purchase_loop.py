"""Orders one experiment at a time, and replans after each result."""

from dataclasses import dataclass, replace

from bot.errors import UserError
from bot.service.accounts import Account, Order, load_results, load_statement
from bot.service.campaign.planner import PlannedOrder, rank_experiments
from bot.service.cohort_card import list_collinear_proteins, load_experiments
from bot.service.context import ServiceContext
from bot.service.orders.purchase import confirm_order, create_order, reconcile_orders
from bot.service.screen import ScreenedTarget
from cards.formatting import format_dollars
from cards.verdict import classify_target
from evidence.progress import Progress

MAX_REJECTED_ORDERS = 3


@dataclass(frozen=True)
class CampaignBudget:
    """The part of `account` that a campaign may use: orders requested under `name`, up to `cap`."""

    context: ServiceContext
    account: Account
    name: str
    cap: int

    def list_orders(self) -> list[Order]:
        """Return confirmed orders. `reply_to` stores the rationale, for the report of a resumed run."""
        return [
            order
            for order in load_statement(self.context, self.account).confirmed_orders
            if order.requester == self.name
        ]

    def get_balance(self) -> int:
        used = sum(order.cost + order.held for order in self.list_orders())
        return min(self.cap - used, load_statement(self.context, self.account).available)

    def list_candidates(self, ranked: list[ScreenedTarget]) -> list[PlannedOrder]:
        attempted = {(order.protein, order.kind) for order in self.list_orders()}
        return rank_experiments(
            ranked,
            attempted
            | {(result.protein, result.kind) for result in load_results(self.context, self.account)},
        )


def run_purchase_loop(funds: CampaignBudget, ranked: list[ScreenedTarget], progress: Progress) -> str:
    """Order experiments and return the stop reason. Idempotent, because all state is in the ledger."""
    context, account = funds.context, funds.account
    if funds.cap == 0:
        return "There was no budget."
    if account.lab is None:
        return "This world has no lab."
    reconcile_orders(context, account)
    rejected_count = 0
    while rejected_count < MAX_REJECTED_ORDERS:
        if failed_order := next(
            (order for order in funds.list_orders() if order.result is None and (order.cost or order.held)),
            None,
        ):
            return f"The lab gave no usable result for order {failed_order.id}, so ordering stopped."
        if not (candidates := funds.list_candidates(ranked := _reclassify_targets(funds, ranked))):
            return "No further experiment was likely to change a decision."
        available, balance = funds.get_balance(), load_statement(context, account)
        if (
            best := next(
                (candidate for candidate in candidates if balance.get_price(candidate.kind) <= available),
                None,
            )
        ) is None:
            return f"The remaining {format_dollars(max(available, 0))} covers no informative experiment."
        progress("Buying experiments", 1 - available / funds.cap)
        try:
            order = create_order(
                context, account, best.protein, best.kind, funds.name, reply_to=best.rationale
            )
            rejected_count += confirm_order(context, order.id, funds.name).result is None
        except UserError as error:
            return str(error)
    return f"The lab rejected {MAX_REJECTED_ORDERS} orders."


def _reclassify_targets(funds: CampaignBudget, ranked: list[ScreenedTarget]) -> list[ScreenedTarget]:
    experiments = load_experiments(funds.context, funds.account)
    tested = {result.protein for result in experiments.bought}

    def reclassify_target(target: ScreenedTarget) -> ScreenedTarget:
        if tested.isdisjoint([target.protein, *list_collinear_proteins(target.results)]):
            return target
        results = replace(target.results, experiments=experiments)
        return ScreenedTarget(results, classify_target(results))

    return [reclassify_target(target) for target in ranked]
