"""Classifies every protein, with the same checks and classifier as a card."""

import json
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from pydantic import TypeAdapter

from bot.service.accounts import Account, get_team_account
from bot.service.cohort_card import load_experiments, make_question
from bot.service.context import ServiceContext
from bot.service.name_resolver import Molecule
from bot.service.registry import World, hash_value
from bot.service.tool_calls import call_tool, get_software_version, make_cached_entry
from cards.classifiers.predicates import CHECKS
from cards.classifiers.thresholds import MIN_SURROGATE_POSTERIOR
from cards.model import Classification
from cards.ranking import SCREEN_FIELDS, compute_fdr, get_rank_key
from cards.run_results import NOT_APPLICABLE, RunResults, get_result_types
from cards.verdict import classify_target
from evidence.one_sample.store import Analysis
from evidence.one_sample.tools.exposure_data import ExposureData
from evidence.one_sample.tools.registry import PROTEIN_TOOLS
from evidence.progress import Progress, ignore_progress
from evidence.results import Cohort, Estimate, Experiments, ModelComparison, Question
from ledger.models import Call, CallEntry, RunRecord
from ledger.runs import find_run, read_run, write_run

CANDIDATE_TOOLS = ("effect", "sensitivity", "fine_mapping")
"""A card's tools that can withhold a verdict. A screen runs them for likely causes only."""


@dataclass(frozen=True)
class ScreenedTarget:
    """`fdr` is the Benjamini-Hochberg adjusted p-value of `estimate`, over the screen."""

    results: RunResults
    classification: Classification
    fdr: float | None = None

    @property
    def protein(self) -> str:
        return self.results.question.molecule

    @property
    def estimate(self) -> Estimate | None:
        """The fully adjusted MR estimate on the primary outcome, if the instrument is usable."""
        cohort, check, weighing = self.results.cohort, self.results.pleiotropy, self.results.weighing
        if check is None or weighing is None or weighing.genetic_z is None or not cohort.outcome_sd:
            return None
        beta, se = check.implied.beta * cohort.outcome_sd, check.implied.se * cohort.outcome_sd
        scale = cohort.outcomes[cohort.primary].scale
        return check.implied.model_copy(update={"beta": beta, "se": se, "scale": scale})

    def to_json(self) -> dict[str, Any]:
        estimate, instrument, coloc = self.estimate, self.results.instrument, self.results.colocalisation
        return {
            "protein": self.protein,
            **self.classification.model_dump(mode="json", include=SCREEN_FIELDS),
            "causal_probability": self.classification.chance,
            **{
                name: estimate and getattr(estimate, name)
                for name in ("scale", "beta", "se", "ci_low", "ci_high", "p")
            },
            "fdr": self.fdr,
            "f": instrument and instrument.f,
            "h3": coloc and coloc.h3,
            "h4": coloc and coloc.h4,
        }


@dataclass(frozen=True)
class ScreenResult:
    """`ranked` lists every protein: drivers first, then unresolved sets, surrogates and the rest."""

    run: str
    world: str
    cohort: Cohort
    ranked: list[ScreenedTarget]


def run_screen(
    context: ServiceContext,
    world: World,
    *,
    outcome: str | None = None,
    account: Account | None = None,
    progress: Progress = ignore_progress,
) -> ScreenResult:
    """Screen all proteins. A screen stores megabytes, so an identical earlier run is reused."""
    analysis = context.open_analysis(world, outcome, progress)
    account = account or get_team_account(context, world)
    experiments = load_experiments(context, account)
    inputs = [world.name, analysis.outcome, get_software_version(), experiments.model_dump_json()]
    subject = f"proteome {hash_value(json.dumps(inputs), 12)}"
    key = {"kind": "screen", "subject": subject, "fingerprint": analysis.fingerprint}
    if existing_run := find_run(context.ledger, **key):
        record = read_run(context.ledger, existing_run)
    else:
        args = {"outcome": analysis.outcome}
        entries = [
            make_cached_entry("cohort", args, analysis.checks.read_cohort()),
            *(make_cached_entry(check, args, analysis.checks.read_all_results(check)) for check in CHECKS),
            *_run_candidate_tools(analysis),
            call_tool("experiments", {"account": account.id}, lambda: experiments),
        ]
        record = write_run(context.ledger, entries, world=world.name, **key)
    question = make_question(world, analysis, Molecule("", "protein"))
    all_results = _read_protein_results(record, question, analysis.index.proteins.names, experiments)
    targets = [
        ScreenedTarget(protein_results, classify_target(protein_results)) for protein_results in all_results
    ]
    fdrs = compute_fdr([estimate.p if (estimate := target.estimate) else None for target in targets])
    targets = [replace(target, fdr=fdr) for target, fdr in zip(targets, fdrs, strict=True)]
    targets.sort(key=lambda target: get_rank_key(target.results, target.classification))
    return ScreenResult(record.run.id, world.name, all_results[0].cohort, targets)


def _run_candidate_tools(analysis: Analysis) -> list[CallEntry]:
    """The entries also hold the `outcomes` check if it failed, since that withholds every verdict."""
    outcomes = analysis.checks.read_result("outcomes", "")
    entries = (
        [make_cached_entry("outcomes", {"outcome": analysis.outcome}, outcomes)] if outcomes.error else []
    )
    comparisons = _parse_check_results(
        ModelComparison, analysis.checks.read_all_results("weighing").result or "{}"
    )
    for protein, comparison in comparisons.items():
        if comparison.causal >= MIN_SURROGATE_POSTERIOR:
            exposure = ExposureData(analysis, "protein", protein)
            args = {"molecule": protein, "outcome": analysis.outcome}
            entries += [
                call_tool(tool, args, partial(PROTEIN_TOOLS[tool], exposure)) for tool in CANDIDATE_TOOLS
            ]
    return entries


def _read_protein_results(
    record: RunRecord, question: Question, proteins: list[str], experiments: Experiments
) -> list[RunResults]:
    shared_calls = [call for call in record.calls if call.tool not in CANDIDATE_TOOLS]
    calls = {call.tool: call.number for call in shared_calls}
    failures = {call.tool: call.error for call in shared_calls if call.error}
    results = {call.tool: call.result for call in shared_calls if call.result}
    cohort = Cohort.model_validate_json(results["cohort"])
    checks = {
        check: _parse_check_results(get_result_types(RunResults)[check], results[check])
        for check in CHECKS
        if check in results
    }
    by_name = {
        protein: RunResults(
            question=question.model_copy(update={"molecule": protein}),
            cohort=cohort,
            experiments=experiments,
            calls=calls,
            failures=failures,
            **{check: by_protein[protein] for check, by_protein in checks.items()},
        )
        for protein in proteins
    }
    for call in record.calls:
        if call.tool in CANDIDATE_TOOLS:
            protein = json.loads(call.args)["molecule"]
            by_name[protein] = _add_call(by_name[protein], call)
    return list(by_name.values())


def _add_call(results: RunResults, call: Call) -> RunResults:
    changes: dict[str, Any] = {"calls": results.calls | {call.tool: call.number}}
    if call.result is None:
        changes["failures"] = results.failures | {call.tool: call.error}
    elif call.result != NOT_APPLICABLE:
        changes[call.tool] = get_result_types(RunResults)[call.tool].model_validate_json(call.result)
    return replace(results, **changes)


def _parse_check_results(result_type: Any, recorded: str) -> dict[str, Any]:
    return TypeAdapter(dict[str, result_type | None]).validate_json(recorded)
