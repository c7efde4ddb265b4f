"""A small synthetic world, and one computed card for each of three verdicts."""

from bot.service.cohort_card import create_card
from bot.service.context import ServiceContext
from bot.service.registry import make_world
from bot.service.screen import run_screen
from cards.model import Card
from evidence.progress import Progress, ignore_progress
from worlds.settings import WorldSettings

DEMO_NAME = "demo"
DEMO_SETTINGS = WorldSettings.sized("small", seed=1, disease="dcm", drivers=3, traps={"T1", "T2", "T4", "T7"})
DEMO_VERDICTS = ("driver", "decoy", "unresolved")


def create_demo_cards(context: ServiceContext, progress: Progress = ignore_progress) -> list[Card]:
    """Select proteins from the screen, which does not read the answer key."""
    world = context.registry.find_world(DEMO_NAME) or make_world(
        context.registry, DEMO_NAME, DEMO_SETTINGS, progress=progress
    )
    ranked = run_screen(context, world, progress=progress).ranked
    examples = (
        next((target for target in ranked if target.classification.verdict == verdict), None)
        for verdict in DEMO_VERDICTS
    )
    return [create_card(context, world, target.protein) for target in examples if target]
