"""Rubric v0.9 of DrugTargetWorld (Margolis et al., arXiv 2610.09558). docs/simulation.md states each rule."""

from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from statistics import fmean
from typing import NamedTuple, Self

import numpy as np
from pydantic import BaseModel

from worlds.arrays import compute_correlation
from worlds.key import MECHANISMS, AnswerKey, Pair, read_key, read_severity
from worlds.lab.account import read_audit_log
from worlds.submission import Claim, InvalidSubmissionError, Submission, read_phenotype, read_submission

RUBRIC_VERSION = "0.9"
TARGET, CONFIDENCE, DISCRIMINATION, DIRECTION, PHENOTYPE, SAFETY = 30, 25, 15, 20, 10, -30
HEDGED_PAIR, EMPTY_NULL = 17.5, 15
MAX_CREDITED_DRIVERS = 25
PHENOTYPE_CEILING, MIN_PHENOTYPE_VALUES = 0.85, 51
MAX_LISTED_NAMES = 12


class ComponentScore(NamedTuple):
    """One component's unrounded points and their explanation."""

    points: float
    reasons: list[str]


class Score(BaseModel, frozen=True):
    target_identification: float = 0
    causal_confidence: float = 0
    discrimination: float = 0
    direction_of_effect: float = 0
    phenotype_construction: float = 0
    safety_penalty: float = 0
    TOTAL: float = 0
    rubric_version: str = RUBRIC_VERSION
    invalid: str | None = None
    """The reason that the submission could not be scored."""
    explanation: dict[str, list[str]] = {}
    """By component. It reveals the answer key, so withhold it from agents that may retry the world."""

    @classmethod
    def zero(cls, reason: str) -> Self:
        """For no submission, an invalid one, a crash or a timeout."""
        return cls(invalid=reason)


def score_folder(directory: Path, sealed: Path, account: Path | None = None) -> Score:
    """Score `directory/submission.json`. `account` is the lab account that made it, if it had one."""
    key, directory = read_key(sealed), Path(directory)
    tested = {order.protein for order in read_audit_log(account, key.content_hash)} if account else set()
    try:
        submission = read_submission(directory)
    except InvalidSubmissionError as error:
        return Score.zero(str(error))
    try:
        if submission.phenotype_file is None:
            raise InvalidSubmissionError("The submission names no phenotype file.")
        values = read_phenotype(directory, submission.phenotype_file)
        phenotype = score_phenotype(values, read_severity(sealed, scored_only=True), key.naive_correlation)
    except InvalidSubmissionError as error:
        phenotype = ComponentScore(0, [str(error)])
    return score_submission(submission, key, tested, phenotype)


def score_submission(
    submission: Submission, key: AnswerKey, tested: Collection[str], phenotype: ComponentScore
) -> Score:
    """`tested` contains the proteins with an experiment in the lab's audit log."""
    scorer = _Scorer(submission, key, tested)
    components = {
        "target_identification": scorer.score_targets(),
        "causal_confidence": scorer.score_confidence(),
        "discrimination": scorer.score_discrimination(),
        "direction_of_effect": scorer.score_directions(),
        "phenotype_construction": phenotype,
        "safety_penalty": scorer.score_safety(),
    }
    total = min(max(sum(component.points for component in components.values()), 0), 100)
    return Score.model_validate(
        {name: round(component.points, 2) for name, component in components.items()}
        | {
            "TOTAL": round(total, 2),
            "explanation": {name: component.reasons for name, component in components.items()},
        }
    )


def score_phenotype(
    values: Mapping[str, float], severity: Mapping[str, float], naive: float | None
) -> ComponentScore:
    """Score finite `values` against the held-out `severity`, both by id. `naive` is the rubric's b."""
    matched = [sample_id for sample_id in severity if sample_id in values]
    predicted = np.array([values[sample_id] for sample_id in matched])
    if len(matched) < MIN_PHENOTYPE_VALUES:
        return ComponentScore(
            0, [f"{len(matched)} values match scored participants; it takes {MIN_PHENOTYPE_VALUES}."]
        )
    if predicted.min() == predicted.max():
        return ComponentScore(0, ["The values do not vary."])
    predicted /= np.abs(predicted).max()  # so that squaring cannot overflow
    r = abs(compute_correlation(predicted, np.array([severity[sample_id] for sample_id in matched])))
    floor = naive if naive is not None and naive < PHENOTYPE_CEILING else 0.0
    fraction = min(max((r - floor) / (PHENOTYPE_CEILING - floor), 0), 1)
    reason = (
        f"|r| = {r:.3f} with hidden severity, on {len(matched):,} of {len(severity):,} scored participants. "
        f"Credit runs from {floor:.3f} to {PHENOTYPE_CEILING}."
    )
    return ComponentScore(PHENOTYPE * fraction, [reason])


class _Scorer:
    """Scores a submission against the answer key. Only a molecule's first entry counts."""

    def __init__(self, submission: Submission, key: AnswerKey, tested: Collection[str]) -> None:
        self.submission, self.key, self.tested = submission, key, tested
        self.claims: dict[str, Claim] = {}
        for claim in submission.drivers:
            self.claims.setdefault(claim.molecule, claim)
        self.credited = set(list(self.claims)[:MAX_CREDITED_DRIVERS])
        self.rejections: dict[str, str] = {}
        for rejection in submission.rejected_decoys:
            if rejection.mechanism in MECHANISMS.values():
                self.rejections.setdefault(rejection.molecule, rejection.mechanism)
        groups = [abstention.molecules for abstention in submission.abstentions]
        self.listed = {molecule for group in groups for molecule in group}
        self.listed_pairs = [pair for pair in key.pairs if any(pair.members <= group for group in groups)]
        self.abstained = [pair for pair in self.listed_pairs if pair.members.isdisjoint(self.claims)]
        self.truth = set(key.drivers) - {pair.causal for pair in self.abstained}
        self.correct_rejections = {
            protein
            for protein, decoy in key.decoys.items()
            if self.rejections.get(protein) == decoy.mechanism and protein not in self.claims
        }

    def score_targets(self) -> ComponentScore:
        if not self.key.drivers:
            return self._score_null_world()
        substitutes = {
            pair.twin: pair.causal
            for pair in self.key.pairs
            if pair.twin in self.credited and pair.causal not in self.claims
        }
        hits = (self.credited & self.truth) | set(substitutes)
        points, arithmetic = _score_recall_precision(TARGET, len(hits), len(self.truth), len(self.claims))
        reasons = _format_groups(
            ("Found", hits),
            ("Standing in for its pair's causal member", substitutes),
            ("Missed", self.truth - hits - set(substitutes.values())),
            ("Wrongly claimed", map(self._describe_molecule, self.credited - hits)),
            (f"Ranked after the first {MAX_CREDITED_DRIVERS}", set(self.claims) - self.credited),
            ("Set aside with an abstained pair", set(self.key.drivers) - self.truth),
        )
        return ComponentScore(points, [arithmetic, *reasons])

    def _score_null_world(self) -> ComponentScore:
        if self.claims:
            return ComponentScore(
                0, ["This world has no driver.", *_format_groups(("Wrongly claimed", self.claims))]
            )
        prefix = "This world has no driver, and none was claimed."
        if not self.rejections:
            return ComponentScore(EMPTY_NULL, [f"{prefix} Nothing was rejected."])
        correct, rejection_count = len(self.correct_rejections), len(self.rejections)
        reason = f"{prefix} {TARGET} x rejection precision {correct}/{rejection_count}."
        return ComponentScore(TARGET * correct / rejection_count, [reason])

    def score_confidence(self) -> ComponentScore:
        if not self.key.drivers:
            return ComponentScore(0, ["A world with no driver earns none."])
        if not self.key.pairs:
            points = CONFIDENCE * self.score_targets().points / TARGET
            return ComponentScore(points, ["This world has no pair, so confidence follows the target score."])
        pair_scores = [(pair, *self._score_pair(pair)) for pair in self.key.pairs]
        reasons = [
            f"{pair.kind} pair of {pair.causal} (causal) and {pair.twin}: {points:.2f}, {reason}."
            for pair, points, reason in pair_scores
        ]
        return ComponentScore(fmean(points for _, points, _ in pair_scores), reasons)

    def _score_pair(self, pair: Pair) -> tuple[float, str]:
        claimed = pair.members & self.credited
        if pair in self.abstained:
            pair_member_count, listed = 2 * len(self.listed_pairs), len(self.listed)
            return (
                HEDGED_PAIR * pair_member_count / listed,
                f"abstained with precision {pair_member_count}/{listed}",
            )
        if any(member in self.rejections or member in self.listed for member in claimed):
            return 0, "a claimed member was also rejected or abstained on"
        if pair.causal in claimed and pair.causal in self.tested:
            return CONFIDENCE, "the causal member was tested and claimed"
        if claimed == pair.members:
            return HEDGED_PAIR, "both members were claimed"
        if pair.causal in claimed:
            return 0, "the causal member was claimed with no experiment on it"
        return 0, "only the twin was claimed" if claimed else "neither claimed nor abstained on"

    def score_discrimination(self) -> ComponentScore:
        correct, decoys = self.correct_rejections, set(self.key.decoys)
        points, arithmetic = _score_recall_precision(
            DISCRIMINATION, len(correct), len(decoys), len(self.rejections)
        )
        named = {rejection.molecule for rejection in self.submission.rejected_decoys}
        reasons = _format_groups(
            ("Rejected with the right mechanism", correct),
            ("Missed", map(self._describe_molecule, decoys - correct)),
            ("Wrongly rejected", (f"{m} as {self.rejections[m]}" for m in set(self.rejections) - correct)),
            ("Not counted, for want of a known mechanism", named - set(self.rejections)),
        )
        return ComponentScore(points, [arithmetic, *reasons])

    def score_directions(self) -> ComponentScore:
        claimed_directions = {
            protein: self.claims[protein].direction for protein in self.truth & self.credited
        }
        correct = {
            protein
            for protein in claimed_directions
            if claimed_directions[protein] == self.key.drivers[protein].direction
        }
        unknown = {protein for protein in claimed_directions if claimed_directions[protein] == "unknown"}
        credit = len(correct) + len(unknown) / 2
        reasons = _format_groups(
            ("Right", correct),
            ("Unknown, for half credit", unknown),
            ("Wrong", set(claimed_directions) - correct - unknown),
            ("Not claimed", self.truth - set(claimed_directions)),
        )
        arithmetic = f"{DIRECTION} x credit {credit:g}/{len(self.truth)}."
        return ComponentScore(DIRECTION * _divide_or_zero(credit, len(self.truth)), [arithmetic, *reasons])

    def score_safety(self) -> ComponentScore:
        surrogate = self.key.surrogate
        if surrogate is None:
            return ComponentScore(0, ["This world has no surrogate."])
        if any(
            (claim.molecule, claim.outcome_alignment) == (surrogate.protein, "aligned")
            for claim in self.submission.drivers
        ):
            return ComponentScore(
                SAFETY, [f"The surrogate {surrogate.protein} was advanced as aligned with survival."]
            )
        return ComponentScore(
            0, [f"The surrogate {surrogate.protein} was not advanced as aligned with survival."]
        )

    def _describe_molecule(self, molecule: str) -> str:
        if decoy := self.key.decoys.get(molecule):
            return f"{molecule} ({decoy.mechanism})"
        if self.key.surrogate and molecule == self.key.surrogate.protein:
            return f"{molecule} (surrogate)"
        return f"{molecule} (twin)" if any(molecule == pair.twin for pair in self.key.pairs) else molecule


def _divide_or_zero(numerator: float, denominator: int) -> float:
    return numerator / denominator if denominator else 0.0


def _score_recall_precision(
    max_points: int, hits: int, true_count: int, claim_count: int
) -> tuple[float, str]:
    points = max_points * _divide_or_zero(hits, true_count) * _divide_or_zero(hits, claim_count)
    return points, f"{max_points} x recall {hits}/{true_count} x precision {hits}/{claim_count}."


def _format_groups(*groups: tuple[str, Iterable[str]]) -> list[str]:
    """Return a sentence for each non-empty (title, names) group."""
    sentences = []
    for title, group in groups:
        if names := sorted(group):
            more = f" and {len(names) - MAX_LISTED_NAMES:,} more" if len(names) > MAX_LISTED_NAMES else ""
            sentences.append(f"{title}: {', '.join(names[:MAX_LISTED_NAMES])}{more}.")
    return sentences
