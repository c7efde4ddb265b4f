"""Runs a campaign and writes its submission, phenotype and report files."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

from bot.errors import UserError
from bot.service.accounts import Account, load_statement, open_account, require_experiment_support
from bot.service.campaign.planner import PlannedOrder, select_first_round
from bot.service.campaign.purchase_loop import CampaignBudget, run_purchase_loop
from bot.service.campaign.report import CampaignReport
from bot.service.campaign.submission import PHENOTYPE_FILE, format_phenotype_csv, format_submission
from bot.service.campaign.target_selection import select_markers, select_targets
from bot.service.cohort_card import create_card_from_analysis
from bot.service.context import ServiceContext
from bot.service.outputs import OutputWriter
from bot.service.registry import World, hash_value
from bot.service.screen import run_screen
from evidence.one_sample.severity_prediction import predict_severity
from evidence.progress import Progress, ignore_progress
from ledger.orders import write_cap_exemption
from ledger.runs import read_run


class WorldCapError(UserError):
    """A campaign's budget exceeds what is available under its world's cap."""


@dataclass(frozen=True)
class CampaignResult:
    """`summary` is plain text. `purchases` has one line per order, with its rationale.

    `report_path` holds `report_html`, unless the campaign wrote no files.
    """

    summary: list[str]
    purchases: list[str]
    report_path: Path
    report_html: str


def plan_campaign(
    context: ServiceContext,
    world: World,
    *,
    budget: int,
    output_directory: Path | None = None,
    lab: str | None = None,
    account: Account | None = None,
    outcome: str | None = None,
    progress: Progress = ignore_progress,
) -> list[PlannedOrder]:
    """Return the first round of orders for `budget` dollars, without placing any."""
    require_experiment_support(world)
    funds = _open_budget(context, world, budget, output_directory or Path(), lab, account)
    ranked = run_screen(context, world, outcome=outcome, account=funds.account, progress=progress).ranked
    candidates = funds.list_candidates(ranked) if funds.account.lab else []
    return list(select_first_round(candidates, funds.get_balance()))


def run_campaign(
    context: ServiceContext,
    world: World,
    *,
    budget: int,
    output_directory: Path,
    lab: str | None = None,
    account: Account | None = None,
    outcome: str | None = None,
    sponsor: str | None = None,
    cap_approver: str | None = None,
    write_files: bool = True,
    force: bool = False,
    progress: Progress = ignore_progress,
) -> CampaignResult:
    """Spend at most `budget` dollars from `account`, by default a new one.

    Calling it again with the same arguments resumes it. `sponsor` is the user who approved the spending, and
    prefixes each order's requester. A new account may exceed the world's cap only if `cap_approver` names the
    user who confirmed that. If not `write_files`, `output_directory` only identifies the campaign.
    """
    require_experiment_support(world)
    funds = _open_budget(context, world, budget, output_directory, lab, account)
    if account is None:
        _check_world_cap(context, world, funds.account, cap_approver)
    writer = OutputWriter(context.registry, world, force)
    if write_files:
        for name in (PHENOTYPE_FILE, "report.html", "submission.json"):
            writer.validate_file(output_directory / name)
        output_directory.mkdir(parents=True, exist_ok=True)  # fail before spending if it is not writable
    if sponsor:
        funds = replace(funds, name=f"{sponsor} {funds.name}")
    screen_result = run_screen(context, world, outcome=outcome, account=funds.account, progress=progress)
    previous_orders = funds.list_orders()
    stop_reason = run_purchase_loop(funds, screen_result.ranked, progress)
    if (orders := funds.list_orders()) != previous_orders:
        screen_result = run_screen(context, world, outcome=outcome, account=funds.account)
    selection, analysis = select_targets(screen_result.ranked), context.open_analysis(world, outcome)
    cards = {
        target.protein: create_card_from_analysis(context, world, analysis, target.protein, funds.account)
        for target in selection.reported_targets
    }
    records = {name: read_run(context.ledger, card.run) for name, card in cards.items()}
    noise = float(analysis.arrays.error_variance[0])
    report = CampaignReport(
        screen_result, selection, cards, records, budget, orders, stop_reason, 1 - noise if noise else None
    )
    report_html = report.render_html()
    if write_files:
        is_simulated_lab = world.sealed is not None and lab is None
        files = {
            PHENOTYPE_FILE: format_phenotype_csv(
                analysis.index.sample_ids, predict_severity(analysis, *select_markers(screen_result.ranked))
            ),
            "report.html": report_html,
            "submission.json": format_submission(
                selection, cards, funds.account.id if is_simulated_lab else None
            ),
        }
        for name, text in files.items():
            writer.write_file(output_directory / name, text, is_private=name == PHENOTYPE_FILE)
    purchases = [f"{order.receipt} Rationale: {order.reply_to}" for order in orders]
    return CampaignResult(report.summary, purchases, output_directory / "report.html", report_html)


def _check_world_cap(context: ServiceContext, world: World, account: Account, approver: str | None) -> None:
    """Raise `WorldCapError` if the unspent budget of `account` exceeds the world's, unless approved."""
    if approver:
        write_cap_exemption(context.ledger, account.id, approver)
    statement = load_statement(context, account)
    unspent = account.cap - statement.spent - statement.held
    if statement.world_statement and unspent > statement.world_statement.available:
        raise WorldCapError(
            f"This campaign may spend ${unspent:,} at an outside lab, which exceeds the cap of "
            f"{world.name}. That world has {statement.world_statement.summary}"
        )


def _open_budget(
    context: ServiceContext,
    world: World,
    budget: int,
    output_directory: Path,
    lab: str | None,
    account: Account | None,
) -> CampaignBudget:
    name = "campaign-" + hash_value(json.dumps([world.id, str(output_directory.resolve()), budget, lab]), 12)
    return CampaignBudget(context, account or open_account(context, world, name, budget, lab), name, budget)
