"""What the entry points may ask of a world, whatever its kind."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, Protocol

from bot.errors import UserError
from bot.service.name_resolver import NameIndex
from bot.service.registry import normalise_name
from cards.formatting import format_list
from cards.model import Card, Classification
from cards.sections.headline import get_verdict_label
from evidence.progress import Progress
from evidence.trait_names import find_trait
from ledger.models import CallEntry, RunRecord

ALL_OUTCOMES = "all-outcomes"


@dataclass(frozen=True)
class ScreenRow:
    """`data` is the row's JSON object. `outcome` is None unless the screen covers several."""

    molecule: str
    headline: str
    classification: Classification
    data: dict[str, Any]
    outcome: str | None = None

    @property
    def label(self) -> str:
        return f"{self.molecule} on {self.outcome}" if self.outcome else self.molecule


@dataclass(frozen=True)
class ScreenTable:
    """`rows` are ranked, and `noun` says what each is, in the plural."""

    run: str
    rows: list[ScreenRow]
    noun: str

    def format_verdict_counts(self) -> str:
        counts = Counter(get_verdict_label(row.classification) for row in self.rows)
        breakdown = ", ".join(f"{count:,} {label}" for label, count in counts.items())
        return f"{len(self.rows):,} {self.noun} tested: {breakdown}."


class Backend(Protocol):
    """A world as its files were when it was opened. An `outcome` of None is the default one."""

    @property
    def fingerprint(self) -> str: ...

    @property
    def has_names(self) -> bool:
        """Whether `get_name_index` returns without building an index."""

    def list_outcomes(self) -> list[str]:
        """The first is the default."""

    def get_outcome_spellings(self) -> dict[str, list[str]]:
        """Return the outcomes that each normalised name, label or abbreviation stands for."""

    def is_built(self, outcome: str | None = None) -> bool:
        """Whether a card can be made without a long wait."""

    def estimate_build_seconds(self) -> float: ...

    def build_index(self, outcome: str | None, progress: Progress) -> str:
        """Build the index, and return a description of what it covers."""

    def get_name_index(self, outcome: str | None = None) -> NameIndex: ...

    def create_card(self, text: str, outcome: str | None, progress: Progress) -> Card: ...

    def recompute_calls(self, record: RunRecord, progress: Progress) -> list[CallEntry]:
        """Repeat the calls that depend only on the world's files or on recorded responses, unrecorded."""

    def run_screen(self, outcome: str | None, progress: Progress) -> ScreenTable: ...


def index_spellings(names: dict[str, list[str | None]]) -> dict[str, list[str]]:
    """Map each of a name's spellings, and their usual abbreviations, to it.

    A name outranks others' spellings.
    """
    index: dict[str, list[str]] = {}
    for name, spellings in names.items():
        texts = [text for text in (name, *spellings) if text]
        traits = [trait for text in texts if (trait := find_trait(text))]
        texts += [text for trait in traits for text in (trait.label, *trait.abbreviations)]
        for key in {normalise_name(text.replace("'s", ending)) for text in texts for ending in ("", "s")}:
            index.setdefault(key, []).append(name)
    return index | {normalise_name(name): [name] for name in names}


def resolve_outcome(backend: Backend, text: str | None) -> str:
    outcomes = backend.list_outcomes()
    if text is None or text in outcomes:
        return text or outcomes[0]
    matches = backend.get_outcome_spellings().get(normalise_name(text), [])
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise UserError(f"{text[:80]!r} names more than one outcome here: {format_list(matches, 'or')}.")
    raise UserError(
        f"This world has no outcome called {text[:80]!r}. It has: {format_list(outcomes, max_items=40)}."
    )
