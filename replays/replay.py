"""Rebuilds a card from a bundle, with the code that builds live cards."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from cards.build import build_card
from cards.model import Card, Classification
from cards.prose.facts import SummaryContext
from cards.render.json import to_dict
from cards.run_results import RecordedResults, parse_results
from cards.sections.headline import format_headline
from ledger.errors import LedgerError
from ledger.models import RunRecord
from replays.bundle import read_bundle
from replays.errors import BundleError

SHORT_HASH_LENGTH = 32
"""Hex digits of the head hash to display: 128 bits, enough to resist a second preimage."""
VERDICT_FIELDS = {"verdict", "mechanism", "direction", "alignment", "unresolved_with"}
"""The fields compared between the recorded and current classifications. Wording is excluded."""


@dataclass(frozen=True)
class Replay:
    """`card` uses the current rules. `recorded` is the classification stored with the run, if any."""

    record: RunRecord
    card: Card
    recorded: Classification | None

    @property
    def short_hash(self) -> str:
        return self.record.calls[-1].hash[:SHORT_HASH_LENGTH]

    @property
    def verdict_changed(self) -> bool:
        current = self.card.classification.model_dump(include=VERDICT_FIELDS)
        return self.recorded is not None and self.recorded.model_dump(include=VERDICT_FIELDS) != current

    def iter_notices(self) -> Iterator[str]:
        run = self.record.run
        yield f"REPLAY of run {run.id}, recorded on {run.created[:10]}. No analysis was run just now."
        yield f"Its {len(self.record.calls)} ledger rows match their hash chain. Seal: {self.short_hash}."
        if self.recorded is None:
            yield "The run holds no verdict of its own day, so only today's is shown."
        elif self.verdict_changed:
            yield f"Verdict on that day: {_format_verdict(self.recorded)}"
            yield f"Verdict by today's rules, shown below: {_format_verdict(self.card.classification)}"
        if self._fails_prose_check():
            yield "The model-written summary below does not pass today's check. Do not rely on it."

    def _fails_prose_check(self) -> bool:
        prose = parse_results(self.record, RecordedResults).prose
        if prose is None or prose.text is None:
            return False
        from cards.prose.check import check_prose

        return bool(check_prose(prose.text, SummaryContext.from_record(self.record)))


def open_replay(path: Path) -> Replay:
    """Anyone can compute a valid chain over forged rows, so inconsistent results are rejected too."""
    record = read_bundle(path)
    verdict = next((call.result for call in record.calls if call.tool == "verdict"), None)
    try:
        replay = Replay(
            record, build_card(record), Classification.model_validate_json(verdict) if verdict else None
        )
        json.dumps(to_dict(record), allow_nan=False)  # rejects results whose derived values are undefined
        return replay
    except LedgerError as error:
        raise BundleError(f"{path} cannot be replayed. {error}") from error
    except (ArithmeticError, LookupError, TypeError, ValueError) as error:
        raise BundleError(
            f"{path} is invalid: its results are inconsistent, so no card can be built."
        ) from error


def _format_verdict(classification: Classification) -> str:
    survival = f" Survival {classification.alignment}." if classification.alignment else ""
    return f"{format_headline(classification)}.{survival} {classification.reason}"
