"""`targetcard experiment` and `targetcard budget`."""

import getpass
from typing import TYPE_CHECKING, Any

import click

from bot.cli.console import json_option, print_json, print_lines, show_progress, world_argument

if TYPE_CHECKING:
    from bot.service.accounts import Order
    from bot.service.context import ServiceContext
    from bot.service.registry import World


@click.command("experiment")
@world_argument
@click.argument("protein")
@click.option("--kind", required=True, help="knockdown (or KD), or cell_perturbation (or cell).")
@click.option("--yes", is_flag=True, help="Buy without asking.")
@json_option
def order_experiment(world_name: str, protein: str, kind: str, yes: bool, as_json: bool) -> None:
    """Quote one experiment, buy it from the team's account, and show how the card changes."""
    from bot.service.accounts import get_team_account, require_experiment_support
    from bot.service.cohort_card import create_card
    from bot.service.context import ServiceContext
    from bot.service.orders.purchase import cancel_order, confirm_order, make_lab_client
    from bot.service.orders.quotes import create_quote, parse_experiment_kind

    context, experiment_kind, buyer = ServiceContext(), parse_experiment_kind(kind), get_username()
    with show_progress() as progress:
        world = context.registry.resolve_world(world_name, progress)
        require_experiment_support(world)
        account = get_team_account(context, world)
        make_lab_client(account)
        card = create_card(context, world, protein, progress=progress)
    quote = create_quote(context, world, account, card.molecule, experiment_kind, buyer, card=card)
    print_lines(card.substitution, quote.title, *(f"  {line}" for line in quote.lines), err=as_json)
    if not (yes or quote.existing_result or prompt_confirmation(f"Buy it for ${quote.order.price:,}?")):
        cancel_order(context, quote.order.id, buyer)
        raise click.ClickException("Nothing was bought. Answer y, or pass --yes, to buy it.")
    order = confirm_order(context, quote.order.id, buyer)
    if order.result is None:
        raise click.ClickException(f"{order.receipt}{_format_recovery_hint(context, order, world_name)}")
    _print_order_result(context, world, order, as_json=as_json)


@click.command("budget")
@world_argument
@click.option("--resume", is_flag=True, help="Resume ordering from a lab that was suspended for a mismatch.")
@json_option
def show_budget(world_name: str, resume: bool, as_json: bool) -> None:
    """Show the world's balance and who spent what, including campaigns at an outside lab.

    Settles any interrupted order first.
    """
    from bot.service.accounts import load_world_statement
    from bot.service.context import ServiceContext
    from bot.service.orders.purchase import reconcile_world_orders
    from bot.service.orders.suspension import list_suspensions, resume_labs

    context = ServiceContext()
    with show_progress() as progress:
        world = context.registry.resolve_world(world_name, progress)
    if resume:
        resume_labs(context, world.id)
    reconcile_world_orders(context, world.id)
    balance, suspensions = load_world_statement(context, world), list_suspensions(context, world.id)
    if as_json:
        totals = {
            "cap": balance.cap,
            "spent": balance.spent,
            "held": balance.held,
            "available": balance.available,
            "suspended": bool(suspensions),
        }
        orders = [_serialise_order(order) for order in balance.confirmed_orders]
        print_json({"world": world.name, "lab": world.has_lab, **totals, "orders": orders})
        return
    print_lines(
        f"{world.name}: {balance.summary}",
        None if world.has_lab else "This world has no lab to buy from.",
        *suspensions,
    )
    print_lines(
        *(f"  {order.created[:10]}  {order.requester}  {order.receipt}" for order in balance.confirmed_orders)
    )


def get_username() -> str:
    try:
        return getpass.getuser()
    except KeyError, OSError:  # a container may run under a uid with no passwd entry
        return "command line"


def prompt_confirmation(question: str) -> bool:
    """End of input, as in a script, counts as no."""
    try:
        return click.confirm(question, default=False, err=True)
    except click.Abort:
        click.echo(err=True)
        return False


def _format_recovery_hint(context: ServiceContext, order: Order, world_name: str) -> str:
    from bot.service.orders.reconciliation import get_order_directory

    if order.held:
        return f" `targetcard budget {world_name}` settles it."
    directory = get_order_directory(context, order.id)
    return f" The lab's raw replies are in {directory}." if directory.is_dir() else ""


def _print_order_result(context: ServiceContext, world: World, order: Order, *, as_json: bool) -> None:
    """Print the receipt first, so that a failure to build the card cannot hide a purchase."""
    from bot.service.accounts import load_statement
    from bot.service.cohort_card import create_card, list_collinear_proteins
    from cards.render.json import to_dict
    from cards.render.terminal import to_text
    from cards.run_results import parse_run_results
    from ledger.runs import read_run

    balance = load_statement(context, order.account)
    click.echo(err=as_json)
    print_lines(order.receipt, balance.summary, err=as_json)
    card = create_card(context, world, order.protein)
    record = read_run(context.ledger, card.run)
    collinear_cards = [
        create_card(context, world, name) for name in list_collinear_proteins(parse_run_results(record))
    ]
    if as_json:
        others = [to_dict(read_run(context.ledger, other.run)) for other in collinear_cards]
        print_json(
            _serialise_order(order) | {"balance": balance.available, "card": to_dict(record), "twins": others}
        )
        return
    click.echo(f"\n{to_text(card, ['experiments'])}")
    for other in collinear_cards:
        click.echo()
        print_lines(
            f"Collinear protein {other.molecule}: {other.headline}",
            f"  {other.classification.reason} (run {other.run})",
        )


def _serialise_order(order: Order) -> dict[str, Any]:
    fields = ("protein", "kind", "state", "price", "cost", "requester", "created", "note")
    measurements = (
        order.result.model_dump(include={"delta", "se"}) if order.result else {"delta": None, "se": None}
    )
    ids = {"order": order.id, "account": order.account.id}
    return ids | {name: getattr(order, name) for name in fields} | measurements
