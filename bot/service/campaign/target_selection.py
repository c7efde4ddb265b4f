"""Selects the proteins that go into the submission, by expected score. It changes no verdict."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median

from bot.service.campaign.expected_score import choose_submission_size
from bot.service.cohort_card import list_collinear_proteins
from bot.service.screen import ScreenedTarget
from cards.classifiers.predicates import ClassifierInputs
from cards.classifiers.thresholds import GENOME_WIDE_Z, SHARED_VARIANT_H4
from cards.ranking import MIN_CANDIDATE_POSTERIOR, get_apparent_z

MAX_CONFOUNDED_COUNT = 3
BACKGROUND_RANKS = slice(3, 12)
MIN_BACKGROUND_RATIO = 1.6
"""Many proteins are mildly confounded. Reject only those this far above the median background z."""
MIN_RELATIVE_Z = 0.2
"""Below this fraction of its mechanism's largest z, a decoy is a by-product of the same bias."""
MIN_CONFOUNDED_RELATIVE_Z = 0.45
"""Stricter than `MIN_RELATIVE_Z`, because one confounder affects many proteins to all degrees."""
MIN_LOCUS_RELATIVE_Z = 0.75
"""Many variants have small direct effects. Only those near the largest z are misleading."""
SAME_SIGNAL_RELATIVE_Z = 0.95
EXPLAINED_RULES = ("twin_confirmed", "through_another_protein", "shifted_by_treatment")
"""Rules for decoys that a listed driver or a medication explains, which need no rejection."""
TARGET_POINTS, CONFIDENCE_POINTS, DIRECTION_POINTS, NULL_WORLD_POINTS = 30, 25, 20, 30
"""From the rubric. Without a collinear pair, confidence is scored like the targets."""
MIN_MARKER_Z = 4.5
MAX_MARKER_COUNT = 100
MAX_OPEN_CARD_COUNT = 20
"""The report lists every inconclusive protein, and includes the cards of this many."""


@dataclass(frozen=True)
class TargetSelection:
    """`drivers` and `rejected` may hold `insufficient` proteins, given a direction or mechanism."""

    drivers: list[ScreenedTarget]
    unresolved_sets: list[list[ScreenedTarget]]
    surrogates: list[ScreenedTarget]
    rejected: list[ScreenedTarget]
    inconclusive: list[ScreenedTarget]
    """Not submitted: the verdict is `insufficient`, and the causal posterior is not negligible."""

    @property
    def reported_targets(self) -> list[ScreenedTarget]:
        members = [member for group in self.unresolved_sets for member in group]
        return [
            *self.drivers,
            *members,
            *self.surrogates,
            *self.inconclusive[:MAX_OPEN_CARD_COUNT],
            *self.rejected,
        ]


def select_targets(ranked: Sequence[ScreenedTarget]) -> TargetSelection:
    def filter_by_verdict(verdict: str) -> list[ScreenedTarget]:
        return [target for target in ranked if target.classification.verdict == verdict]

    by_name = {target.protein: target for target in ranked}
    sets = {
        frozenset([target.protein, *target.classification.unresolved_with]): None
        for target in filter_by_verdict("unresolved")
    }
    collinear = {name for target in ranked for name in list_collinear_proteins(target.results)}
    inconclusive = sorted(filter_by_verdict("insufficient"), key=get_driver_probability, reverse=True)
    drivers = _select_claims(
        [
            target
            for target in [*filter_by_verdict("driver"), *inconclusive]
            if target.protein not in collinear or target.classification.verdict == "driver"
        ],
        has_pair=any(
            target.protein in collinear and get_driver_probability(target) >= 0.25 for target in ranked
        ),
        has_unresolved_set=bool(sets),
    )
    excluded = collinear | {target.protein for target in drivers}
    decoys = [
        _update_classification(target, mechanism=mechanism)
        for target in ranked
        if (mechanism := target.classification.mechanism or target.classification.leading_alternative)
        and target.classification.rule not in EXPLAINED_RULES
        and target.protein not in excluded
    ]
    misleading = _select_rejections(sorted(decoys, key=_get_apparent_z, reverse=True))
    misleading.sort(key=lambda target: target.classification.chance or 0)
    non_causal = [1 - (target.classification.chance or 0) for target in misleading]
    rejected = misleading[: choose_submission_size(non_causal, product_points=1)]
    submitted = {target.protein for target in [*drivers, *rejected]}
    return TargetSelection(
        drivers=drivers,
        unresolved_sets=[[by_name[name] for name in sorted(names)] for names in sets],
        surrogates=filter_by_verdict("surrogate"),
        rejected=sorted(rejected, key=_get_apparent_z, reverse=True),
        inconclusive=[
            target
            for target in inconclusive
            if target.protein not in submitted
            and (target.classification.chance or 0) >= MIN_CANDIDATE_POSTERIOR
        ],
    )


def get_driver_probability(target: ScreenedTarget) -> float:
    """The causal posterior, halved for a protein that may equally be a surrogate."""
    classification = target.classification
    return (classification.chance or 0) / (2 if classification.rule == "driver_or_surrogate" else 1)


def _select_claims(
    candidates: list[ScreenedTarget], *, has_pair: bool, has_unresolved_set: bool
) -> list[ScreenedTarget]:
    """Every `driver` verdict is claimed. They come first in `candidates`."""
    size = choose_submission_size(
        [get_driver_probability(target) for target in candidates],
        product_points=TARGET_POINTS + CONFIDENCE_POINTS * (not has_pair),
        recall_points=DIRECTION_POINTS,
        empty_points=NULL_WORLD_POINTS * (not has_unresolved_set),
    )
    claims = [target for target in candidates if target.classification.verdict == "driver"]
    for target in candidates[len(claims) : size]:
        if inputs := ClassifierInputs.from_results(target.results):
            claims.append(
                _update_classification(
                    target, direction="inhibit" if inputs.sign_if_causal > 0 else "activate"
                )
            )
    return claims


def _update_classification(target: ScreenedTarget, **fields: str) -> ScreenedTarget:
    return replace(target, classification=target.classification.model_copy(update=fields))


def select_markers(ranked: Sequence[ScreenedTarget]) -> tuple[list[str], list[str]]:
    """Return the names of disease markers, and of surrogates (which affect imaging only)."""
    surrogates = [target.protein for target in ranked if target.classification.verdict == "surrogate"]
    z_by_protein = {
        target.protein: abs(target.results.confounding.factors.z)
        for target in ranked
        if target.results.confounding and target.classification.mechanism != "measurement_artifact"
    }
    strongest = sorted(z_by_protein, key=lambda name: -z_by_protein[name])[:MAX_MARKER_COUNT]
    markers = [name for name in strongest if z_by_protein[name] >= MIN_MARKER_Z and name not in surrogates]
    return markers, surrogates


def _select_rejections(decoys: list[ScreenedTarget]) -> list[ScreenedTarget]:
    """`decoys` must be sorted by descending apparent z."""
    by_mechanism: dict[str | None, list[ScreenedTarget]] = defaultdict(list)
    for target in decoys:
        by_mechanism[target.classification.mechanism].append(target)
    selected = {
        *(target.protein for target in by_mechanism["measurement_artifact"]),
        *(
            target.protein
            for mechanism in ("reverse_causation", "selection")
            for target in _filter_strongest(by_mechanism[mechanism], MIN_RELATIVE_Z)
        ),
        *_select_confounded(by_mechanism["confounding"]),
        *_select_locus_leads(by_mechanism["pleiotropy"]),
    }
    return [target for target in decoys if target.protein in selected]


def _filter_strongest(decoys: list[ScreenedTarget], min_ratio: float) -> list[ScreenedTarget]:
    return [
        target
        for target in decoys
        if _get_apparent_z(target) >= max(GENOME_WIDE_Z, min_ratio * _get_apparent_z(decoys[0]))
    ]


def _select_confounded(decoys: list[ScreenedTarget]) -> list[str]:
    """Rank measured and latent confounding separately, ignoring association explained by drivers."""
    refuted = {
        target.protein: _get_apparent_z(target)
        for target in decoys
        if target.classification.rule != "adjusted_away"
    }
    adjustments = {
        target.protein: confounding
        for target in decoys
        if target.protein not in refuted and (confounding := target.results.confounding)
    }
    measured = {
        name: abs(fit.crude.beta - fit.covariates.beta) / fit.crude.se for name, fit in adjustments.items()
    }
    latent = {name: abs((fit.causes or fit.covariates).z) for name, fit in adjustments.items()}
    z_scores = [*refuted.items(), *_filter_above_background(measured), *_filter_above_background(latent)]
    strongest = max((z for _, z in z_scores), default=0)
    threshold = min(max(MIN_CONFOUNDED_RELATIVE_Z * strongest, GENOME_WIDE_Z), 2 * GENOME_WIDE_Z)
    return [name for name, z in z_scores if z >= threshold]


def _filter_above_background(z_scores: dict[str, float]) -> list[tuple[str, float]]:
    ranking = sorted(z_scores.items(), key=lambda item: -item[1])
    threshold = MIN_BACKGROUND_RATIO * median([z for _, z in ranking[BACKGROUND_RANKS]] or [0])
    return [(name, z) for name, z in ranking[:MAX_CONFOUNDED_COUNT] if z >= threshold]


def _select_locus_leads(decoys: list[ScreenedTarget]) -> list[str]:
    """Return, for each pleiotropic locus, the protein with the largest instrument R²."""
    shared = [
        target
        for target in decoys
        if (coloc := target.results.colocalisation) and coloc.h4 >= SHARED_VARIANT_H4
    ]
    remaining, leads = _filter_strongest(shared, MIN_LOCUS_RELATIVE_Z), []
    while remaining:
        locus = [
            target for target in remaining if _get_locus_members(target) & _get_locus_members(remaining[0])
        ]
        leads.append(max(_filter_strongest(locus, SAME_SIGNAL_RELATIVE_Z), key=_get_instrument_r2).protein)
        remaining = [target for target in remaining if target not in locus]
    return leads


def _get_instrument_r2(target: ScreenedTarget) -> float:
    return (target.results.instrument and target.results.instrument.r2) or 0.0


def _get_locus_members(target: ScreenedTarget) -> set[str]:
    results = target.results
    nearby = [
        results.instrument and results.instrument.variant,
        results.pleiotropy and results.pleiotropy.neighbour,
    ]
    return {
        target.protein,
        *(results.sharing.moved if results.sharing else ()),
        *(name for name in nearby if isinstance(name, str)),
    }


def _get_apparent_z(target: ScreenedTarget) -> float:
    return get_apparent_z(target.results, target.classification)
