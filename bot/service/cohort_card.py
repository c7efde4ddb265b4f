"""Answers a query on a cohort: records one run in the ledger and builds its card."""

from functools import partial

from bot.service.accounts import Account, get_team_account, load_results
from bot.service.card_runs import record_card
from bot.service.context import ServiceContext
from bot.service.name_resolver import Molecule, get_name_index
from bot.service.registry import World
from bot.service.tool_calls import call_tool, make_cached_entry
from cards.model import Card
from cards.run_results import RunResults
from evidence.one_sample.result_cache import CHECKS
from evidence.one_sample.store import Analysis
from evidence.one_sample.tools.exposure_data import ExposureData
from evidence.one_sample.tools.registry import METABOLITE_TOOLS, PROTEIN_TOOLS
from evidence.progress import Progress, ignore_progress
from evidence.results import Experiments, Question, SharedInstrument
from ledger.models import CallEntry


def create_card(
    context: ServiceContext,
    world: World,
    text: str,
    *,
    outcome: str | None = None,
    account: Account | None = None,
    progress: Progress = ignore_progress,
) -> Card:
    """Create the card for the molecule in `text`, with `account`'s experiments (default: the team's)."""
    analysis = context.open_analysis(world, outcome, progress)
    return create_card_from_analysis(
        context, world, analysis, text, account or get_team_account(context, world)
    )


def create_card_from_analysis(
    context: ServiceContext, world: World, analysis: Analysis, text: str, account: Account
) -> Card:
    """Create a card from an `analysis` that is already open."""
    molecule = get_name_index(analysis.index).resolve_name(text)
    question = make_question(world, analysis, molecule)
    entries = [call_tool("question", {}, lambda: question), *run_analysis_tools(analysis, molecule)]
    if molecule.kind == "protein":
        proteins = _list_collinear_set(analysis, molecule.name)
        args = {"account": account.id, "proteins": proteins}
        entries.append(call_tool("experiments", args, partial(load_experiments, context, account, proteins)))
    return record_card(context, question, entries, analysis.fingerprint)


def make_question(world: World, analysis: Analysis, molecule: Molecule) -> Question:
    return Question(
        world=world.name,
        synthetic=world.sealed is not None,
        molecule=molecule.name,
        kind=molecule.kind,
        outcome=analysis.outcome,
        substitution=molecule.substitution,
    )


def list_collinear_proteins(results: RunResults) -> list[str]:
    """Return the other proteins that the cohort cannot distinguish from the queried one."""
    return list(results.sharing.inseparable) if results.sharing else []


def run_analysis_tools(analysis: Analysis, molecule: Molecule) -> list[CallEntry]:
    """Return an entry for each tool that depends only on the cohort's data."""
    args = {"molecule": molecule.name, "outcome": analysis.outcome}
    entries = [make_cached_entry("cohort", {"outcome": analysis.outcome}, analysis.checks.read_cohort())]
    if molecule.kind == "protein":
        entries += [
            make_cached_entry(check, args, analysis.checks.read_result(check, molecule.name))
            for check in CHECKS
        ]
    tools = PROTEIN_TOOLS if molecule.kind == "protein" else METABOLITE_TOOLS
    exposure = ExposureData(
        analysis, "protein" if molecule.kind == "protein" else "metabolite", molecule.name
    )
    return entries + [call_tool(name, args, partial(tool, exposure)) for name, tool in tools.items()]


def load_experiments(
    context: ServiceContext, account: Account, proteins: list[str] | None = None
) -> Experiments:
    """Return the results of `account` for `proteins`, or for all proteins if None."""
    experiments = [
        result for result in load_results(context, account) if proteins is None or result.protein in proteins
    ]
    return Experiments(bought=experiments, lab=account.lab is not None)


def _list_collinear_set(analysis: Analysis, protein: str) -> list[str]:
    sharing = analysis.checks.read_result("sharing", protein).result
    return [protein, *(SharedInstrument.model_validate_json(sharing).inseparable if sharing else [])]
