"""A study collection, behind the interface of `Backend`."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Self

from bot.errors import UserError
from bot.service.backends.base import ALL_OUTCOMES, ScreenRow, ScreenTable, index_spellings, resolve_outcome
from bot.service.card_runs import record_card
from bot.service.context import ServiceContext
from bot.service.name_resolver import Molecule, NameIndex
from bot.service.registry import World, hash_value, normalise_name
from bot.service.tool_calls import call_tool, get_software_version
from cards.formatting import format_count, format_list
from cards.model import Card
from cards.ranking import rank_pairs
from cards.run_results import parse_question
from cards.sections.two_sample.summary import format_pair_headline
from evidence.io.atomic_write import write_atomically
from evidence.progress import Progress
from evidence.results import Question
from evidence.results.two_sample import PairScan
from evidence.two_sample.collection.config import ExposureConfig, OutcomeConfig
from evidence.two_sample.collection.store import StudyCollection
from evidence.two_sample.pair_analysis import PairAnalysis
from evidence.two_sample.screen import analyse_pairs
from ledger.models import CallEntry, RunRecord
from ledger.runs import find_run, read_run, write_run

ALL_OUTCOMES_SPELLINGS = ("all outcomes", "every outcome", "all diseases", "every disease", "phewas")
PARSED_BYTES_PER_SECOND = 30_000_000
"""Of a gzipped file on two cores; used only to display an estimated wait."""
MAX_UNINDEXED_BYTES = 20_000_000
MAX_SCREEN_PAIRS = 200_000
MAX_CARD_OUTCOMES = 2000


class CollectionBackend:
    has_names = True

    def __init__(self, context: ServiceContext, world: World) -> None:
        if world.description is None or not world.description.is_file():
            raise UserError(
                f"The studies.toml of {world.name} is missing. Restore it, or add the world again."
            )
        self._context, self._world = context, world
        self.collection = StudyCollection(world.description, context.registry.get_index_directory(world))
        self.fingerprint = self.collection.fingerprint
        self._exposures = {exposure.name: exposure for exposure in self.collection.config.exposures}
        self._outcomes = {outcome.name: outcome for outcome in self.collection.config.outcomes}

    @classmethod
    def open_cached(cls, context: ServiceContext, world: World) -> Self:
        """Reuse the backend of an earlier request, with its open files, unless an input has changed."""
        backend = context.backend_cache.get(world.id)
        if backend is None or backend.collection.compute_fingerprint() != backend.fingerprint:
            backend = context.backend_cache[world.id] = cls(context, world)
        return backend

    def list_outcomes(self) -> list[str]:
        return list(self._outcomes)

    def get_outcome_spellings(self) -> dict[str, list[str]]:
        return self._outcome_spellings

    @cached_property
    def _outcome_spellings(self) -> dict[str, list[str]]:
        spellings = {
            name: [study.label, study.trait, *study.aliases] for name, study in self._outcomes.items()
        }
        return {normalise_name(text): [ALL_OUTCOMES] for text in ALL_OUTCOMES_SPELLINGS} | index_spellings(
            spellings
        )

    def _select_outcomes(self, outcome: str | None) -> tuple[str, list[OutcomeConfig]]:
        name = (
            ALL_OUTCOMES
            if outcome == "all" and outcome not in self._outcomes
            else resolve_outcome(self, outcome)
        )
        return name, list(self._outcomes.values()) if name == ALL_OUTCOMES else [self._outcomes[name]]

    def _count_unindexed_bytes(self, outcomes: Sequence[OutcomeConfig]) -> int:
        paths = {
            self.collection.directory / study.file
            for study in outcomes
            if not self._get_marker(study).exists()
        }
        return sum(path.stat().st_size for path in paths if path.is_file())

    def _get_marker(self, outcome: OutcomeConfig) -> Path:
        """Return the file whose presence says that the outcome's file has been parsed."""
        return self.collection.cache_directory / "indexed" / hash_value(self.fingerprint + outcome.file, 16)

    def is_built(self, outcome: str | None = None) -> bool:
        return self._count_unindexed_bytes(self._select_outcomes(outcome)[1]) <= MAX_UNINDEXED_BYTES

    def estimate_build_seconds(self) -> float:
        outcomes = list(self._outcomes.values())
        return self._count_unindexed_bytes(outcomes) / len(outcomes) / PARSED_BYTES_PER_SECOND

    def build_index(self, outcome: str | None, progress: Progress) -> str:
        """Parse the outcome's file. An exposure's file is parsed when it is first asked about."""
        name, outcomes = self._select_outcomes(outcome)
        row_count = 0
        for index, study in enumerate(outcomes):
            progress("Reading summary statistics", index / len(outcomes))
            row_count += self.collection.open_study(study).row_count
            write_atomically(self._get_marker(study), "")
        return f"{format_count(len(self._exposures), 'exposure')}, against {name} with {row_count:,} variants"

    def get_name_index(self, outcome: str | None = None) -> NameIndex:
        return self._name_index

    @cached_property
    def _name_index(self) -> NameIndex:
        exposures = self._exposures
        spellings = {
            name: [study.label, study.gene, study.trait, *study.aliases] for name, study in exposures.items()
        }
        aliases = [
            (key.replace("#", " "), Molecule(name, exposures[name].kind, f"Read as {name}."))
            for key, names in index_spellings(spellings).items()
            for name in names
        ]
        hint = f". This collection's exposures are {format_list(list(exposures))}."
        return NameIndex((Molecule(name, study.kind) for name, study in exposures.items()), aliases, hint)

    def create_card(self, text: str, outcome: str | None, progress: Progress) -> Card:
        molecule = self._name_index.resolve_name(text)
        name, outcomes = self._select_outcomes(outcome)
        question = Question(
            world=self._world.name,
            synthetic=False,
            molecule=molecule.name,
            kind=molecule.kind,
            outcome=name,
            substitution=molecule.substitution,
            design="outcome_scan" if name == ALL_OUTCOMES else "two_sample",
        )
        entries = [call_tool("question", {}, lambda: question), *self.run_tools(question, progress)]
        if name != ALL_OUTCOMES and not self.is_built(name):
            write_atomically(self._get_marker(outcomes[0]), "")
        return record_card(self._context, question, entries, self.fingerprint)

    def recompute_calls(self, record: RunRecord, progress: Progress) -> list[CallEntry]:
        return self.run_tools(parse_question(record), progress)

    def run_tools(self, question: Question, progress: Progress) -> list[CallEntry]:
        exposure = self._exposures[self._name_index.resolve_name(question.molecule).name]
        name, outcomes = self._select_outcomes(question.outcome)
        if name != ALL_OUTCOMES:
            return list(self._run_pair_tools(exposure, outcomes[0]))
        if len(outcomes) > MAX_CARD_OUTCOMES:
            raise UserError(
                f"A card holds at most {MAX_CARD_OUTCOMES:,} outcomes. Use `screen --outcome all`."
            )
        return [self._scan_pairs("outcome_scan", [exposure], outcomes, progress)]

    def _run_pair_tools(self, exposure: ExposureConfig, outcome: OutcomeConfig) -> Iterator[CallEntry]:
        analysis = PairAnalysis(self.collection, exposure, outcome)
        settings = self.collection.get_instrument_config(exposure).model_dump()
        for tool, function in (analysis.list_tools() | {"regional_plot": analysis.get_plot_data}).items():
            args = {"exposure": exposure.name, "outcome": outcome.name} | (
                settings if tool == "instruments" else {}
            )
            yield (entry := call_tool(tool, args, function))
            if entry.error and tool == "harmonisation":
                return

    def _scan_pairs(
        self,
        tool: str,
        exposures: Sequence[ExposureConfig],
        outcomes: Sequence[OutcomeConfig],
        progress: Progress,
    ) -> CallEntry:
        args = {"exposure_count": len(exposures), "outcome_count": len(outcomes)}
        entry = call_tool(tool, args, lambda: analyse_pairs(self.collection, exposures, outcomes, progress))
        if entry.error:
            raise UserError(entry.error)
        return entry

    def run_screen(self, outcome: str | None, progress: Progress) -> ScreenTable:
        """An identical earlier run is reused."""
        name, outcomes = self._select_outcomes(outcome)
        if (pair_count := len(self._exposures) * len(outcomes)) > MAX_SCREEN_PAIRS:
            raise UserError(
                f"{pair_count:,} pairs is past the limit of {MAX_SCREEN_PAIRS:,}. Name one outcome."
            )
        ledger = self._context.ledger
        subject = f"exposures {hash_value(f'{self._world.name} {name} {get_software_version()}', 12)}"
        key = {"kind": "screen", "subject": subject, "fingerprint": self.fingerprint}
        if existing_run := find_run(ledger, **key):
            record = read_run(ledger, existing_run)
        else:
            entry = self._scan_pairs("pairs", list(self._exposures.values()), outcomes, progress)
            record = write_run(ledger, [entry], world=self._world.name, **key)
        rows = [
            ScreenRow(
                row.evidence.studies.exposure.name,
                format_pair_headline(row.evidence, row.classification),
                row.classification,
                row.to_json(),
                row.evidence.studies.outcome.name if name == ALL_OUTCOMES else None,
            )
            for row in rank_pairs(PairScan.model_validate_json(record.calls[0].result or "").pairs)
        ]
        return ScreenTable(record.run.id, rows, "pairs" if name == ALL_OUTCOMES else "exposures")
