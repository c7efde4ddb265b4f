"""Parses a run's ledger rows into typed results."""

from collections.abc import Hashable
from dataclasses import MISSING, dataclass, field, fields
from functools import cache, cached_property
from typing import Any, cast, get_args, get_type_hints

from pydantic import ValidationError

from evidence import results as schema
from evidence.results import two_sample
from ledger.errors import LedgerError
from ledger.models import RunRecord


@dataclass(frozen=True, kw_only=True)
class RecordedResults:
    """The base of each design's results, with one field per tool name.

    A field is None if its tool failed or did not apply. `calls` maps a tool to its call number, and
    `failures` maps a failed tool to its recorded error.
    """

    question: schema.Question
    prose: schema.Prose | None = None
    calls: dict[str, int] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class RunResults(RecordedResults):
    """The results of a card on a cohort."""

    cohort: schema.Cohort
    instrument: schema.Instrument | None = None
    confounding: schema.Confounding | None = None
    outcomes: schema.Outcomes | None = None
    weighing: schema.ModelComparison | None = None
    colocalisation: schema.Colocalisation | None = None
    sharing: schema.SharedInstrument | None = None
    pleiotropy: schema.Pleiotropy | None = None
    reverse: schema.Reverse | None = None
    selection: schema.Selection | None = None
    consistency: schema.Consistency | None = None
    measurement: schema.Measurement | None = None
    survival: schema.Survival | None = None
    effect: schema.Effect | None = None
    sensitivity: schema.Sensitivity | None = None
    fine_mapping: schema.FineMapping | None = None
    mortality: schema.Mortality | None = None
    locus: schema.Locus | None = None
    by_genotype: schema.ByGenotype | None = None
    survival_curves: schema.SurvivalCurves | None = None
    proteome: schema.Proteome | None = None
    targetability: schema.Tractability | None = None
    nomination: schema.Nomination | None = None
    experiments: schema.Experiments | None = None

    @property
    def completed_experiments(self) -> list[schema.Experiment]:
        return self.experiments.bought if self.experiments else []

    @property
    def cohort_label(self) -> str:
        return self.question.world + " (synthetic)" * self.question.synthetic


@dataclass(frozen=True, kw_only=True)
class TwoSampleResults(RecordedResults):
    studies: two_sample.StudyPair
    harmonisation: two_sample.Harmonisation | None = None
    instruments: two_sample.Instruments | None = None
    mr: two_sample.MrEstimates | None = None
    directionality: two_sample.Directionality | None = None
    coloc: two_sample.RegionalColocalisation | None = None
    coloc_susie: two_sample.SusieColocalisation | None = None
    other_exposures: two_sample.OtherExposures | None = None
    regional_plot: two_sample.RegionalPlotData | None = None

    @cached_property
    def evidence(self) -> two_sample.PairEvidence:
        return two_sample.PairEvidence(
            **{name: getattr(self, name) for name in two_sample.PairEvidence.model_fields}
        )

    @property
    def subtitle(self) -> str:
        return f"{self.question.molecule} on {self.studies.outcome.label} · {self.question.world}"


@dataclass(frozen=True, kw_only=True)
class OutcomeScanResults(RecordedResults):
    outcome_scan: two_sample.PairScan

    @property
    def subtitle(self) -> str:
        return f"{self.question.molecule} on every outcome · {self.question.world}"


NOT_APPLICABLE = "null"
"""The recorded result of a tool with no input data, such as survival curves without deaths."""


@cache
def get_result_types(results_type: type[RecordedResults]) -> dict[str, type[schema.Result]]:
    """Return the stored type of each tool in `results_type`."""
    return {
        tool: next(iter(get_args(hint)), hint)
        for tool, hint in get_type_hints(results_type).items()
        if tool not in ("calls", "failures")
    }


def parse_results[Results: RecordedResults](record: RunRecord, results_type: type[Results]) -> Results:
    """Parse the calls of a card's run. Of a tool's repeated calls, the last one counts."""
    result_types = get_result_types(cast(Hashable, results_type))
    parsed, failures = dict[str, Any](), {}
    latest_calls = {call.tool: call for call in record.calls}
    for tool, call in latest_calls.items():
        if call.result is None:
            failures[tool] = call.error or "no reason was recorded"
        elif tool in result_types and call.result != NOT_APPLICABLE:
            try:
                parsed[tool] = result_types[tool].model_validate_json(call.result)
            except ValidationError as error:
                raise LedgerError(
                    f"Call {call.number} of run {record.run.id} has an invalid result."
                ) from error
    if record.run.kind != "card" or "question" not in parsed:
        raise LedgerError(
            f"Run {record.run.id} is not a card. `targetcard ledger` lists the latest runs and their kinds."
        )
    if parsed["question"].format_version > schema.FORMAT_VERSION:
        raise LedgerError(f"Run {record.run.id} was recorded by a newer targetcard. Upgrade to open it.")
    for tool in (
        item.name for item in fields(results_type) if item.default is item.default_factory is MISSING
    ):
        if tool not in parsed:
            raise LedgerError(
                f"Run {record.run.id} is not a card of the kind needed: it has no {tool} result."
            )
    return results_type(
        **parsed, calls={tool: call.number for tool, call in latest_calls.items()}, failures=failures
    )


def parse_question(record: RunRecord) -> schema.Question:
    return parse_results(record, RecordedResults).question


def parse_run_results(record: RunRecord) -> RunResults:
    """Parse the run of a card on a cohort."""
    return parse_results(record, RunResults)
