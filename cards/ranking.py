"""The sort order of a screen, and its false discovery rates."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from cards.classifiers.two_sample import classify_pair
from cards.model import Classification, Verdict
from cards.run_results import RunResults
from evidence.results.two_sample import PairEvidence

VERDICT_ORDER: tuple[Verdict, ...] = (
    "driver",
    "unresolved",
    "surrogate",
    "insufficient",
    "decoy",
    "no_support",
)
SCREEN_FIELDS = {
    "verdict",
    "mechanism",
    "leading_alternative",
    "unresolved_with",
    "direction",
    "alignment",
    "reason",
}
MIN_CANDIDATE_POSTERIOR = 0.05
"""An `insufficient` protein with a lower posterior is sorted after the decoys."""


def get_rank_key(results: RunResults, classification: Classification) -> tuple[float, float, float, str]:
    """Return a sort key: verdict, then posterior, then |z|. A rank is not a measure of confidence."""
    verdict_rank, posterior = float(VERDICT_ORDER.index(classification.verdict)), classification.chance or 0.0
    if classification.verdict == "insufficient" and posterior < MIN_CANDIDATE_POSTERIOR:
        verdict_rank = VERDICT_ORDER.index("decoy") + 0.5
    strength = 0.0
    if classification.verdict == "decoy":
        posterior, strength = 0.0, get_apparent_z(results, classification)
    elif results.weighing:
        strength = abs(results.weighing.association_z)
    return verdict_rank, -round(posterior, 2), -strength, results.question.molecule


def get_apparent_z(results: RunResults, classification: Classification) -> float:
    """Return the |z| of a decoy's non-causal association."""
    if classification.mechanism == "pleiotropy" and results.pleiotropy:
        return abs(results.pleiotropy.alone_z)
    if classification.mechanism == "selection" and results.selection and results.selection.measured:
        return abs(results.selection.measured.z)
    if classification.rule in ("refuted_by_genetics", "cause_or_confounding") and results.confounding:
        return abs(results.confounding.joint.z)
    if results.confounding:
        return max(abs(results.confounding.crude.z), abs(results.confounding.covariates.z))
    return 0.0


def compute_fdr(p_values: Sequence[float | None]) -> list[float | None]:
    """Return Benjamini-Hochberg adjusted p-values. None marks a test that was not made."""
    descending = sorted(((p, index) for index, p in enumerate(p_values) if p is not None), reverse=True)
    adjusted, smallest = list(p_values), 1.0
    for offset, (p, index) in enumerate(descending):
        adjusted[index] = smallest = min(smallest, p * len(descending) / (len(descending) - offset))
    return adjusted


@dataclass(frozen=True)
class RankedPair:
    evidence: PairEvidence
    classification: Classification
    fdr: float | None

    def to_json(self) -> dict[str, Any]:
        evidence = self.evidence
        estimate = evidence.mr and evidence.mr.primary
        instruments = evidence.instruments if evidence.mr else None
        return {
            "protein": evidence.studies.exposure.name,
            "outcome": evidence.studies.outcome.name,
            **self.classification.model_dump(mode="json", include=SCREEN_FIELDS),
            "scale": evidence.studies.outcome.scale,
            **{
                name: estimate and getattr(estimate, name)
                for name in ("beta", "se", "ci_low", "ci_high", "p")
            },
            "fdr": self.fdr,
            "method": evidence.mr and evidence.mr.method,
            "variant_count": instruments and len(instruments.variants),
            "f": instruments and instruments.mean_f,
            "h3": evidence.coloc and evidence.coloc.h3,
            "h4": evidence.coloc and evidence.coloc.h4,
        }


def rank_pairs(pairs: Sequence[PairEvidence]) -> list[RankedPair]:
    """Classify `pairs`, and sort them by verdict and then by MR |z|."""
    fdrs = compute_fdr([pair.mr.primary.p if pair.mr else None for pair in pairs])
    return sorted(
        (RankedPair(pair, classify_pair(pair), fdr) for pair, fdr in zip(pairs, fdrs, strict=True)),
        key=lambda row: (
            VERDICT_ORDER.index(row.classification.verdict),
            -abs(row.evidence.mr.primary.z) if row.evidence.mr else 0,
        ),
    )
