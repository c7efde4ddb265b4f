"""What was understood of each study in a collection, and which pairs cannot be harmonised."""

from pydantic import BaseModel

from evidence.errors import InputError
from evidence.progress import Progress
from evidence.two_sample.collection.config import ExposureConfig, OutcomeConfig
from evidence.two_sample.collection.store import StudyCollection
from evidence.two_sample.pair_analysis import PairAnalysis


class StudyReport(BaseModel, frozen=True):
    """`columns` gives the header read for each role, such as `effect_allele`."""

    name: str
    role: str
    kind: str
    file: str
    format: str | None = None
    build: str | None = None
    columns: dict[str, str] = {}
    row_count: int | None = None
    n: float | None = None
    case_count: float | None = None
    warnings: list[str] = []
    error: str | None = None


class PairReport(BaseModel, frozen=True):
    exposure: str
    outcome: str
    shared_variant_count: int | None = None
    frequency_correlation: float | None = None
    error: str | None = None


class CollectionReport(BaseModel, frozen=True):
    """`pairs` holds each exposure with the default outcome, and each outcome with the first exposure."""

    studies: list[StudyReport]
    pairs: list[PairReport]


def check_collection(collection: StudyCollection, progress: Progress) -> CollectionReport:
    exposures, outcomes = collection.config.exposures, collection.config.outcomes
    configs: list[ExposureConfig | OutcomeConfig] = [*exposures, *outcomes]
    studies = []
    for index, config in enumerate(configs):
        progress("Reading studies", index / len(configs))
        studies.append(_check_study(collection, config))
    pairs = [(exposure, outcomes[0]) for exposure in exposures] + [
        (exposures[0], other) for other in outcomes[1:]
    ]
    return CollectionReport(studies=studies, pairs=[_check_pair(collection, *pair) for pair in pairs])


def _check_study(collection: StudyCollection, config: ExposureConfig | OutcomeConfig) -> StudyReport:
    role = "outcome" if isinstance(config, OutcomeConfig) else "exposure"
    report = StudyReport(name=config.name, role=role, kind=config.kind, file=config.file)
    try:
        file = collection.open_study(config)
        layout, warnings = file.layout, list(file.layout.warnings)
        if isinstance(config, OutcomeConfig) and config.kind == "number":
            if layout.is_binary:
                warnings.append('The file looks like a case-control study. If it is, set `kind = "binary"`.')
            elif config.higher_is_worse is None:
                warnings.append("`higher_is_worse` is not set, so cards give no direction.")
        details = {"format": layout.format_name, "build": layout.build, "columns": layout.columns}
        sizes = {"row_count": file.row_count, "n": layout.n, "case_count": layout.case_count}
        return report.model_copy(update=details | sizes | {"warnings": warnings})
    except InputError as error:
        return report.model_copy(update={"error": str(error)})


def _check_pair(collection: StudyCollection, exposure: ExposureConfig, outcome: OutcomeConfig) -> PairReport:
    try:
        harmonisation = PairAnalysis(collection, exposure, outcome).report_harmonisation()
    except InputError as error:
        return PairReport(exposure=exposure.name, outcome=outcome.name, error=str(error))
    return PairReport(
        exposure=exposure.name,
        outcome=outcome.name,
        shared_variant_count=harmonisation.shared_variant_count,
        frequency_correlation=harmonisation.frequency_correlation,
    )
