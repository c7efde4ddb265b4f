"""The Python API: make a card, run a screen, or replay a bundle. The logic lives in `bot.service`."""

from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from bot.errors import USER_ERRORS
from bot.service.backends.registry import open_backend
from bot.service.context import ServiceContext
from cards.document import CardDocument
from evidence.progress import ignore_progress
from ledger.runs import read_run
from replays.examples import find_bundle
from replays.replay import open_replay

if TYPE_CHECKING:
    import pandas as pd

__all__ = [
    "USER_ERRORS",
    "CardDocument",
    "__version__",
    "load_card",
    "make_card",
    "replay_bundle",
    "run_screen",
]
__version__ = version("targetcard")


def make_card(
    world: str | Path, molecule: str, outcome: str | None = None, *, home: Path | None = None
) -> CardDocument:
    """Analyse `molecule` against `outcome`, by default the world's first, and record the run.

    `world` is a registered name or a directory. `home` replaces `TARGETCARD_HOME`.
    """
    context = ServiceContext(home)
    backend = open_backend(context, context.registry.resolve_world(str(world)))
    return CardDocument(read_run(context.ledger, backend.create_card(molecule, outcome, ignore_progress).run))


def load_card(run: str, *, home: Path | None = None) -> CardDocument:
    """Return the card of a recorded `run`, the id at the foot of a card."""
    return CardDocument(read_run(ServiceContext(home).ledger, run))


def run_screen(world: str | Path, outcome: str | None = None, *, home: Path | None = None) -> pd.DataFrame:
    """Return a ranked row for each of the world's molecules, with the keys of `screen --json` as columns."""
    import pandas as pd

    context = ServiceContext(home)
    table = open_backend(context, context.registry.resolve_world(str(world))).run_screen(
        outcome, ignore_progress
    )
    return pd.DataFrame([row.data for row in table.rows])


def replay_bundle(bundle: str | Path) -> CardDocument:
    """Verify `bundle`, a file or the name of an example, and return its card. It needs no data or network."""
    return CardDocument(open_replay(find_bundle(str(bundle))).record)
