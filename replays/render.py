"""Renders a replay as text, JSON or files: the live card's output, preceded by the replay notices."""

import re
import textwrap
import warnings
from collections.abc import Collection
from typing import Any

from cards.render.json import to_dict
from cards.render.terminal import WIDTH, replace_unprintable, to_text
from replays.errors import BundleError
from replays.replay import Replay


def render_replay_text(replay: Replay, sections: Collection[str] | None = None) -> str:
    notices = [
        textwrap.fill(replace_unprintable(notice), WIDTH, subsequent_indent="  ")
        for notice in replay.iter_notices()
    ]
    return "\n".join([*notices, "", to_text(replay.card, sections)])


def render_replay_data(replay: Replay) -> dict[str, Any]:
    metadata = {
        "recorded": replay.record.run.created,
        "seal": replay.short_hash,
        "recorded_judgement": replay.recorded.model_dump(mode="json") if replay.recorded else None,
        "verdict_changed": replay.verdict_changed,
        "notices": list(replay.iter_notices()),
    }
    return to_dict(replay.record) | {"replay": metadata}


def render_replay_files(replay: Replay) -> dict[str, bytes]:
    """Renders an HTML page and a PNG per figure. File names use only the run id's letters and digits."""
    stem = re.sub(r"[^0-9A-Za-z]", "", replay.record.run.id)[:32] or "replay"
    try:
        # matplotlib's warning quotes the character that it cannot draw, which may be a control character.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")
            return _render_files(replay, stem)
    except (ArithmeticError, LookupError, TypeError, ValueError) as error:
        raise BundleError("The bundle's plot data cannot be drawn. Replay it without --out.") from error


def _render_files(replay: Replay, stem: str) -> dict[str, bytes]:
    from cards.figures.catalogue import available, draw
    from cards.render.html import card_fragment, environment

    record = replay.record
    figures = {f"{stem}-{info.key}.png": draw(record, info.key).png for info in available(record)}
    article = card_fragment(record, figures=True, ledger=True)
    page = environment("replays").get_template("replay.html").render(replay=replay, article=article)
    return figures | {f"{stem}.html": page.encode()}
