"""Runs every check for one outcome, and caches the results and the arrays that cards need."""

import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from evidence.cohort.protocols import CohortDataset, Events, OutcomeSpec
from evidence.errors import describe_error
from evidence.index.storage import save_record
from evidence.index.store import CohortIndex
from evidence.one_sample.diagnostics import biases, confounding, genetics
from evidence.one_sample.models.exposure_decomposition import ExposureComponents
from evidence.one_sample.models.pipeline import PROGRESS_STAGE, FittedModels, fit_models
from evidence.one_sample.outcome_arrays import OutcomeArrays
from evidence.one_sample.outcomes import Phenotypes, load_phenotypes
from evidence.one_sample.result_cache import COHORT_KEY, CheckCache
from evidence.progress import Progress
from evidence.results import Cohort, Result

CHECK_FUNCTIONS: dict[str, Callable[[FittedModels], Sequence[Result | None]]] = {
    "instrument": genetics.check_instruments,
    "confounding": confounding.check_confounding,
    "outcomes": confounding.check_outcomes,
    "weighing": confounding.compare_models,
    "colocalisation": genetics.check_colocalisation,
    "sharing": genetics.check_shared_instruments,
    "pleiotropy": genetics.check_pleiotropy,
    "reverse": biases.check_reverse_causation,
    "selection": biases.check_selection_bias,
    "consistency": biases.check_consistency,
    "measurement": biases.check_measurement,
    "survival": confounding.check_survival,
}


def build_outcome(
    dataset: CohortDataset, index: CohortIndex, spec: OutcomeSpec, directory: Path, progress: Progress
) -> None:
    cache, (started, start_time) = CheckCache(directory / "checks.sqlite"), _start_timer()
    phenotypes = load_phenotypes(dataset, spec, index.design, progress)
    residuals_path = directory / "residuals.bin"
    with threadpool_limits(1, "blas"):
        fitted = fit_models(
            ExposureComponents(index, residuals_path), phenotypes.traits, dataset.read_medications(), progress
        )
    residuals_path.unlink()
    cohort = _summarise_cohort(index, phenotypes, fitted, spec, dataset.notes)
    cache.write_results("cohort", {COHORT_KEY: cohort}, None, started, time.perf_counter() - start_time)
    for name, check in CHECK_FUNCTIONS.items():
        started, start_time = _start_timer()
        try:
            results, error = dict(zip(fitted.names, check(fitted), strict=True)), None
        except Exception as exception:
            results, error = {}, describe_error(exception)
        cache.write_results(name, results, error, started, time.perf_counter() - start_time)
    save_record(directory / "arrays", _collect_arrays(phenotypes, fitted))
    progress(PROGRESS_STAGE, 1)


def _start_timer() -> tuple[str, float]:
    return datetime.now(UTC).isoformat(timespec="milliseconds"), time.perf_counter()


def _summarise_cohort(
    index: CohortIndex,
    phenotypes: Phenotypes,
    fitted: FittedModels,
    spec: OutcomeSpec,
    dataset_notes: list[str],
) -> Cohort:
    design = index.design
    columns = design.names[1:][~(design.is_ancestry | design.is_centre)[1:]].tolist()
    covariate_names = list(dict.fromkeys(column.partition("=")[0] for column in columns))
    component_count = int(design.is_ancestry.sum())
    covariates = covariate_names + ["centre"] * bool(design.is_centre.any())
    covariates += [f"{component_count} ancestry component{'s' * (component_count > 1)}"] * bool(
        component_count
    )
    return Cohort(
        people=len(index.sample_ids),
        variants=len(index.frequency),
        proteins=len(fitted.names),
        primary=phenotypes.traits[0].key,
        outcomes={trait.key: trait.info for trait in phenotypes.traits},
        covariates=covariates,
        hidden_factors=fitted.factors.shape[1],
        scans_failed=phenotypes.failed_scan_count,
        worse_when=phenotypes.worse_when,
        smallest_effect=spec.smallest_effect,
        outcome_sd=phenotypes.traits[0].liability_slope * phenotypes.traits[0].scale_factor,
        priors=confounding.describe_priors(fitted),
        notes=list(dict.fromkeys([*index.notes, *dataset_notes, *phenotypes.notes])),
    )


def _collect_arrays(phenotypes: Phenotypes, fitted: FittedModels) -> OutcomeArrays:
    raw, deaths, empty = phenotypes.raw, phenotypes.deaths, np.empty(0)
    instrumented = fitted.exposures.lead_variant >= 0
    return OutcomeArrays(
        keys=np.array(fitted.outcome_test.keys),
        traits=np.array([trait.values for trait in phenotypes.traits], np.float32),
        error_variance=np.array([fitted.outcome_test.error_variance]),
        scale_factors=np.array([trait.scale_factor for trait in phenotypes.traits]),
        outcome=raw.event if isinstance(raw, Events) else raw,
        outcome_years=raw.years if isinstance(raw, Events) else empty,
        died=deaths.event if deaths else empty,
        death_years=deaths.years if deaths else empty,
        factors=fitted.factors.astype(np.float32),
        variant_z=fitted.variants.z,
        outcome_group=fitted.posteriors.outcome_group,
        association_z=fitted.posteriors.association_z,
        genetic_z=np.where(instrumented, fitted.posteriors.components.genetic.z[:, 0], np.nan),
    )
