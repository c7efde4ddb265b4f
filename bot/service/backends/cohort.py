"""A cohort, behind the interface of `Backend`."""

from bot.service.accounts import get_team_account
from bot.service.backends.base import ScreenRow, ScreenTable, index_spellings, resolve_outcome
from bot.service.cohort_card import create_card_from_analysis, run_analysis_tools
from bot.service.context import ServiceContext
from bot.service.name_resolver import NameIndex, get_name_index
from bot.service.registry import World
from bot.service.screen import ScreenResult, run_screen
from cards.model import Card
from cards.run_results import parse_question
from cards.sections.headline import format_headline
from evidence.index.checksums import retry_if_corrupt
from evidence.progress import Progress
from evidence.results import Question
from ledger.models import CallEntry, RunRecord


class CohortBackend:
    def __init__(self, context: ServiceContext, world: World) -> None:
        self._context, self._world = context, world
        self._store = context.get_index_store(world)
        self.fingerprint = self._store.fingerprint

    @property
    def has_names(self) -> bool:
        return self.is_built()

    def list_outcomes(self) -> list[str]:
        return self._store.list_outcomes()

    def get_outcome_spellings(self) -> dict[str, list[str]]:
        return index_spellings({name: [label] for name, label in self._store.get_outcome_labels().items()})

    def is_built(self, outcome: str | None = None) -> bool:
        return self._store.is_built(outcome)

    def estimate_build_seconds(self) -> float:
        return self._store.estimate_build_seconds()

    @retry_if_corrupt
    def build_index(self, outcome: str | None, progress: Progress) -> str:
        analysis = self._context.open_analysis(self._world, resolve_outcome(self, outcome), progress)
        analysis.verify_files()
        cohort = analysis.cohort
        primary = cohort.outcomes[cohort.primary]
        return (
            f"{cohort.people:,} participants, {cohort.variants:,} variants and {cohort.proteins:,} proteins, "
            f"against {primary.label} in {primary.n:,}"
        )

    @retry_if_corrupt
    def get_name_index(self, outcome: str | None = None) -> NameIndex:
        fingerprint, names = self._context.backend_cache.get(self._world.id, (None, None))
        if fingerprint != self.fingerprint:
            names = get_name_index(self._context.open_analysis(self._world, outcome).index)
            self._context.backend_cache[self._world.id] = (self.fingerprint, names)
        return names

    @retry_if_corrupt
    def create_card(self, text: str, outcome: str | None, progress: Progress) -> Card:
        outcome = outcome and resolve_outcome(self, outcome)
        analysis = self._context.open_store_analysis(self._world, self._store, outcome, progress)
        account = get_team_account(self._context, self._world)
        return create_card_from_analysis(self._context, self._world, analysis, text, account)

    def recompute_calls(self, record: RunRecord, progress: Progress) -> list[CallEntry]:
        return self.run_tools(parse_question(record), progress)

    @retry_if_corrupt
    def run_tools(self, question: Question, progress: Progress) -> list[CallEntry]:
        analysis = self._context.open_analysis(self._world, question.outcome, progress)
        return run_analysis_tools(analysis, get_name_index(analysis.index).resolve_name(question.molecule))

    @retry_if_corrupt
    def run_screen(self, outcome: str | None, progress: Progress) -> ScreenTable:
        outcome = outcome and resolve_outcome(self, outcome)
        return tabulate_screen(run_screen(self._context, self._world, outcome=outcome, progress=progress))


def tabulate_screen(screen: ScreenResult) -> ScreenTable:
    rows = [
        ScreenRow(
            target.protein, format_headline(target.classification), target.classification, target.to_json()
        )
        for target in screen.ranked
    ]
    return ScreenTable(screen.run, rows, "proteins")
