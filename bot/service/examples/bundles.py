"""Generates the example bundles from real runs. Proteins are selected by verdict, not by the answer key."""

from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from bot.errors import UserError
from bot.service.accounts import get_team_account
from bot.service.cohort_card import create_card
from bot.service.context import ServiceContext
from bot.service.orders.purchase import confirm_order, create_order
from bot.service.registry import World, make_world
from bot.service.screen import ScreenedTarget, run_screen
from cards.model import Card, Verdict
from cards.run_results import parse_run_results
from evidence.progress import Progress, ignore_progress
from ledger.runs import read_run
from replays.bundle import write_bundle
from replays.examples import get_example_path
from worlds.settings import WorldSettings

COMPLETE_SETTINGS = WorldSettings.sized(
    "small", seed=1, disease="dcm", drivers=3, traps={"T1", "T2", "T4", "T7", "T8"}
)
SPARSE_SETTINGS = WorldSettings.sized("tiny", seed=1, disease="dcm", drivers=1, traps=set())
ASSAYED_SAMPLE_COUNT = 30
"""Imaged participants who keep the assay in the sparse world: too few to fit a model."""
REQUESTER = "examples"


def write_examples(directory: Path, progress: Progress = ignore_progress) -> None:
    """Write the bundles to `directory`, from a temporary home. Writes nothing unless all are found."""
    with TemporaryDirectory() as home:
        context = ServiceContext(Path(home))
        cards = _create_verdict_cards(
            context,
            make_world(context.registry, "example-01", COMPLETE_SETTINGS, progress=progress),
            progress,
        )
        sparse_world = make_world(context.registry, "example-02", SPARSE_SETTINGS, progress=progress)
        cards["failed-check"] = _create_failed_check_card(context, sparse_world, progress)
        for name, card in cards.items():
            write_bundle(read_run(context.ledger, card.run), get_example_path(name, directory))


def _create_verdict_cards(context: ServiceContext, world: World, progress: Progress) -> dict[str, Card]:
    ranked = run_screen(context, world, progress=progress).ranked
    cards = {
        "driver": create_card(context, world, _find_first_target(ranked, "driver").protein),
        "decoy": create_card(context, world, _find_strongest_decoy(ranked).protein),
        "surrogate": create_card(context, world, _find_first_target(ranked, "surrogate").protein),
    }
    pair = _find_first_target(ranked, "unresolved")
    members = [pair.protein, *pair.classification.unresolved_with]
    before = {protein: create_card(context, world, protein) for protein in members}
    for protein in members:
        order = create_order(context, get_team_account(context, world), protein, "knockdown", REQUESTER)
        confirm_order(context, order.id, REQUESTER)
        after = create_card(context, world, protein)
        if after.classification.verdict == "driver":
            return cards | {"pair-before": before[protein], "pair-after": after}
    raise UserError("No knockdown resolved the example world's pair. Choose another seed for it.")


def _find_first_target(ranked: list[ScreenedTarget], verdict: Verdict) -> ScreenedTarget:
    for target in ranked:
        if target.classification.verdict == verdict:
            return target
    raise UserError(f"The example world's screen found no {verdict}. Choose another seed for it.")


def _find_strongest_decoy(ranked: list[ScreenedTarget]) -> ScreenedTarget:

    def get_observational_z(target: ScreenedTarget) -> float:
        return abs(target.results.confounding.covariates.z) if target.results.confounding else 0

    return _find_first_target(sorted(ranked, key=get_observational_z, reverse=True), "decoy")


def _create_failed_check_card(context: ServiceContext, world: World, progress: Progress) -> Card:
    """Blank one assay for most imaged participants, so that its effect cannot be estimated."""
    path = world.release / "proteomics.parquet"
    table = pd.read_parquet(path)
    protein = table.columns[-1]
    imaged = sorted(scan.stem for scan in (world.release / "imaging").glob("*.npz"))
    table.loc[table["subject_id"].isin(imaged[ASSAYED_SAMPLE_COUNT:]), protein] = None
    table.to_parquet(path, index=False)
    card = create_card(context, world, protein, progress=progress)
    if not parse_run_results(read_run(context.ledger, card.run)).failures:
        raise UserError("No check failed on the sparse example world. Lower ASSAYED_SAMPLE_COUNT.")
    return card
