"""The public sources, behind the interface of `Backend`."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from bot.errors import UserError
from bot.service.backends.base import ScreenTable
from bot.service.card_runs import record_card
from bot.service.context import ServiceContext
from bot.service.name_resolver import NameIndex
from bot.service.public_tools import PublicToolRunner, drain_responses, open_offline_client
from bot.service.registry import PUBLIC_WORLD
from bot.service.tool_calls import call_tool
from cards.build import build_card
from cards.model import Card
from cards.public_results import SECTION_TOOLS
from evidence.progress import Progress
from evidence.public.names import NamePair, list_name_pairs, resolve_pair
from evidence.results import Question
from evidence.results.public_analysis import ResolvedNames
from evidence.sources.client import SourceClient
from ledger.models import CallEntry, RunRecord
from ledger.runs import append_calls, read_run

NO_SCREEN_MESSAGE = (
    "`public` cannot be screened, because each pair needs its own requests to the public sources. "
    "Ask for one gene or metabolite and one disease, or screen a study collection."
)


def open_client(context: ServiceContext) -> SourceClient:
    """Return a client for one card. Its deadline starts now."""
    return SourceClient(context.home / "source_cache")


@dataclass(frozen=True)
class PendingCard:
    """A card whose names are resolved from `pairs`, and whose requests are in flight."""

    context: ServiceContext
    pairs: Sequence[NamePair]
    runner: PublicToolRunner

    def record_verdict(self) -> Card:
        """Wait for the sources that the verdict reads, and record them as a new run."""
        names = self.runner.names
        assert names.disease is not None
        question = Question(
            world=PUBLIC_WORLD.name,
            synthetic=False,
            molecule=names.exposure_name,
            kind=names.exposure.kind,
            outcome=names.disease.name,
            substitution=_describe_substitution(names),
            design="public",
        )
        entries = [
            call_tool("question", {}, lambda: question),
            call_tool("names", {"pairs": self.pairs}, lambda: names),
            *self.runner.run_verdict_tools(),
            *drain_responses(self.runner.client),
        ]
        return record_card(self.context, question, entries, PublicBackend.fingerprint)

    def record_sections(self, run: str) -> Card:
        """Wait for the other sources, and append them to `run`. They change neither state nor verdict."""
        record = read_run(self.context.ledger, run)
        if entries := self.runner.run_section_tools({call.tool for call in record.calls}):
            record = append_calls(self.context.ledger, run, entries + drain_responses(self.runner.client))
        return build_card(record)


class PublicBackend:
    """It has no index and no list of names: each card resolves its own."""

    fingerprint = "public"
    has_names = False

    def __init__(self, context: ServiceContext) -> None:
        self._context = context

    def list_outcomes(self) -> list[str]:
        return []

    def get_outcome_spellings(self) -> dict[str, list[str]]:
        return {}

    def is_built(self, outcome: str | None = None) -> bool:
        return True

    def estimate_build_seconds(self) -> float:
        return 0

    def build_index(self, outcome: str | None, progress: Progress) -> str:
        raise UserError("`public` needs no index.")

    def get_name_index(self, outcome: str | None = None) -> NameIndex:
        return NameIndex([], [], " on this card. Name a gene or a metabolite, then a disease.")

    def start_card(self, pairs: Sequence[NamePair], sections: Collection[str] | None = None) -> PendingCard:
        """Resolve the names. Of the sources that the verdict does not read, request only `sections`."""
        client = open_client(self._context)
        return PendingCard(
            self._context, pairs, PublicToolRunner(client, resolve_pair(client, pairs), sections)
        )

    def create_card(self, text: str, outcome: str | None, progress: Progress) -> Card:
        pending = self.start_card(parse_question_text(text, outcome))
        return pending.record_sections(pending.record_verdict().run)

    def recompute_calls(self, record: RunRecord, progress: Progress) -> list[CallEntry]:
        client, calls = open_offline_client(record), {call.tool: call for call in record.calls}
        try:
            pairs = [(str(first), str(second)) for first, second in json.loads(calls["names"].args)["pairs"]]
            names = resolve_pair(client, pairs)
        except (LookupError, TypeError, ValueError) as error:
            raise UserError(f"Run {record.run.id} does not hold the names that were asked for.") from error
        runner = PublicToolRunner(client, names, list(SECTION_TOOLS))
        entries = [call_tool("names", {}, lambda: names), *runner.run_verdict_tools()]
        section_entries = runner.run_section_tools({entry.tool for entry in entries})
        return entries + [entry for entry in section_entries if entry.tool in calls]

    def run_screen(self, outcome: str | None, progress: Progress) -> ScreenTable:
        raise UserError(NO_SCREEN_MESSAGE)


def parse_question_text(text: str, outcome: str | None) -> list[NamePair]:
    """Without `outcome`, `text` holds both names."""
    return [(text, outcome)] if outcome else list_name_pairs(text)


def _describe_substitution(names: ResolvedNames) -> str:
    assert names.disease is not None
    exposure, disease = (
        f"{name} ({identifier}{', from a synonym' * (match == 'synonym')})"
        for name, identifier, match in (
            (names.exposure_name, names.exposure.id, names.exposure_match),
            (names.disease.name, names.disease.id, names.disease_match),
        )
    )
    return f"Read as {exposure} and {disease}."
