"""Analyses many exposures against many outcomes."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from evidence.errors import InputError
from evidence.progress import Progress
from evidence.results.two_sample import ExposureStudy, OutcomeStudy, PairEvidence, PairScan, StudyPair
from evidence.two_sample.collection.config import ExposureConfig, OutcomeConfig
from evidence.two_sample.collection.store import StudyCollection
from evidence.two_sample.pair_analysis import PairAnalysis

MIN_PARALLEL_PAIRS = 300
"""Fewer take less time than starting worker processes."""


def analyse_pairs(
    collection: StudyCollection,
    exposures: Sequence[ExposureConfig],
    outcomes: Sequence[OutcomeConfig],
    progress: Progress,
) -> PairScan:
    """Run each pair's tools. A study that cannot be read fails its own pairs, and no others."""
    if len(exposures) * len(outcomes) < MIN_PARALLEL_PAIRS or len(exposures) == 1:
        rows = (_analyse_exposure(collection, exposure, outcomes) for exposure in exposures)
    else:
        from joblib import Parallel, delayed

        source = (collection.config_path, collection.cache_directory, collection.fingerprint)
        rows = Parallel(n_jobs=-1, return_as="generator")(
            delayed(_analyse_in_worker)(source, exposure, outcomes) for exposure in exposures
        )
    pairs = []
    for index, row in enumerate(rows, start=1):
        progress("Testing exposures", index / len(exposures))
        pairs += row
    return PairScan(pairs=pairs)


def _analyse_in_worker(
    source: tuple[Path, Path, str], exposure: ExposureConfig, outcomes: Sequence[OutcomeConfig]
) -> list[PairEvidence]:
    return _analyse_exposure(_open_collection(*source), exposure, outcomes)


@lru_cache(maxsize=1)
def _open_collection(config_path: Path, cache_directory: Path, fingerprint: str) -> StudyCollection:
    """Workers outlive a screen, so `fingerprint` is part of the cache's key."""
    return StudyCollection(config_path, cache_directory)


def _analyse_exposure(
    collection: StudyCollection, exposure: ExposureConfig, outcomes: Sequence[OutcomeConfig]
) -> list[PairEvidence]:
    pairs, source = [], None
    for outcome in outcomes:
        try:
            analysis = PairAnalysis(collection, exposure, outcome, source)
        except InputError as error:
            studies = _describe_unread_pair(exposure, outcome)
            pairs.append(PairEvidence(studies=studies, failures={"harmonisation": str(error)}))
        else:
            source = analysis.source
            pairs.append(analysis.collect_evidence())
    return pairs


def _describe_unread_pair(exposure: ExposureConfig, outcome: OutcomeConfig) -> StudyPair:
    return StudyPair(
        exposure=ExposureStudy(
            name=exposure.name, label=exposure.label or exposure.name, file="", kind=exposure.kind
        ),
        outcome=OutcomeStudy(
            name=outcome.name,
            label=outcome.label or outcome.name,
            file="",
            scale="log_odds" if outcome.kind == "binary" else "unit",
            higher_is_worse=outcome.higher_is_worse,
            smallest_effect=0,
        ),
    )
