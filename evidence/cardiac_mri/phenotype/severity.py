"""One severity per participant, from scans that the health records orient. Uses no omics data."""

from dataclasses import dataclass

import numpy as np

from evidence.cardiac_mri.batch import Measurements
from evidence.cardiac_mri.features.quality import QUALITY_FEATURES
from evidence.cardiac_mri.phenotype import clinical_codes as codes
from evidence.cardiac_mri.phenotype.feature_weights import (
    FeatureWeights,
    Orientation,
    can_predict_records,
    compute_record_score,
    fit_weights,
)
from evidence.cardiac_mri.phenotype.normalisation import (
    compute_normal_scores,
    demean_within_centre,
    encode_centres,
    encode_exercise_levels,
)
from evidence.cardiac_mri.phenotype.regression import (
    compute_correlation,
    compute_residuals,
    fit_least_squares,
    standardise_columns,
)
from evidence.cohort.protocols import Diagnoses, Medications
from evidence.errors import InputError
from evidence.typing import Bools, Floats, Ints

MIN_SCANS = 50
"""Fewer cannot support a weight for each feature, let alone a genetic analysis."""
LAB_MEASURES = ("cavity_radius", "wall_thickness", "ejection_fraction")
VIEW_LOADING, SCORE_LOADING = 0.7, 0.85
"""Typical correlations with severity: of one view, where three are not there to estimate it; of the score."""
ORIENTATION_NOTES: dict[Orientation, str] = {
    "t1": "No heart diagnoses follow the scans, so a longer, more uneven T1 is taken as worse.",
    "ejection_fraction": (
        "No heart diagnoses follow the scans and there are no usable T1 maps, "
        "so a lower ejection fraction is taken as worse."
    ),
}


@dataclass(frozen=True)
class Severity:
    """Arrays have a value per participant, in SD units with higher worse, and NaN without a usable scan."""

    overall: Floats
    shape: Floats
    """From the cine alone."""
    tissue: Floats | None
    """From the T1 map alone."""
    later: Floats | None
    """`overall` at the second visit, with the first visit's weights."""
    prevalent: Floats | None
    """Weighted burden of `codes` before baseline, also without a scan."""
    incident: Floats | None
    codes: dict[str, float]
    """The ICD-10 codes of the disease, each with the SDs of severity that it adds."""
    failed_scan_count: int
    """At the first visit."""
    worse_when: dict[str, float]
    """The correlation of each of `LAB_MEASURES` with the disease."""
    oriented_by: Orientation

    @property
    def note(self) -> str | None:
        """What had to be assumed, for the reader of a card."""
        return ORIENTATION_NOTES.get(self.oriented_by)


@dataclass(frozen=True)
class _Visit:
    """Usable scans, a row each. `features` is `adjusted` plus what `design` explains."""

    sample_indices: Ints
    names: list[str]
    design: Floats
    features: Floats
    adjusted: Floats
    has_t1: Bools


def estimate_severity(
    first: Measurements,
    first_sample_indices: Ints,
    second: Measurements | None,
    second_sample_indices: Ints | None,
    *,
    design: Floats,
    centre: Ints,
    exercise: Floats | None,
    diagnoses: Diagnoses | None,
    medications: Medications | None,
) -> Severity:
    """Estimate severity. The sample indices give each scan's row in `design` (samples, covariates).

    A participant's own records never enter their scan scores: records only choose the features' weights.
    """
    _require_scans(first)
    sample_count = len(design)
    covariates = demean_within_centre(design, centre)
    nuisance = np.hstack([covariates, encode_centres(centre), encode_exercise_levels(exercise, sample_count)])
    visit = _prepare_visit(first, first_sample_indices, centre, nuisance)
    carriers = None if diagnoses is None else codes.find_diagnosis_carriers(diagnoses, sample_count)
    burden = None if carriers is None else _compute_record_burden(visit, carriers, medications)
    weights = fit_weights(visit.adjusted, visit.names, visit.design, burden)
    from_covariates = covariates @ _estimate_covariate_effects(visit, weights, burden, covariates.shape[1])

    def score_samples(scans: _Visit, feature_weights: Floats) -> Floats:
        values = np.full(sample_count, np.nan)
        values[scans.sample_indices] = standardise_columns(
            scans.adjusted @ feature_weights + from_covariates[scans.sample_indices]
        )
        return values

    tissue = later = prevalent = incident = None
    if weights.tissue.any():
        tissue = score_samples(visit, weights.tissue)
        tissue[visit.sample_indices[~visit.has_t1]] = np.nan
        tissue = (tissue - np.nanmean(tissue)) / np.nanstd(tissue)
    if second is not None and second_sample_indices is not None and second.is_usable.sum() >= MIN_SCANS:
        later = score_samples(
            _prepare_visit(second, second_sample_indices, centre, nuisance), weights.overall
        )
    score = visit.adjusted @ weights.overall
    code_weights: dict[str, float] = {}
    if carriers is not None:
        code_weights = codes.select_disease_codes(carriers, visit.sample_indices, score, visit.design)
        prevalent, incident = (
            codes.compute_code_burden(phase, carriers, code_weights)
            for phase in (carriers.prevalent, carriers.incident)
        )
    return Severity(
        overall=score_samples(visit, weights.overall),
        shape=score_samples(visit, weights.shape),
        tissue=tissue,
        later=later,
        prevalent=prevalent,
        incident=incident,
        codes=code_weights,
        failed_scan_count=len(first.values) - len(visit.sample_indices),
        worse_when={
            name: compute_correlation(values, score)
            for name, values in zip(visit.names, visit.adjusted.T, strict=True)
            if name in LAB_MEASURES
        },
        oriented_by=weights.oriented_by,
    )


def _require_scans(scans: Measurements) -> None:
    if scans.is_usable.sum() < MIN_SCANS:
        raise InputError(
            f"{scans.format_summary()} A scan severity needs at least {MIN_SCANS}. "
            "Check the files with `targetcard scans`, or choose another outcome."
        )


def _prepare_visit(scans: Measurements, sample_indices: Ints, centre: Ints, nuisance: Floats) -> _Visit:
    names = [name for name in scans.names if name not in QUALITY_FEATURES]
    sample_indices = sample_indices[scans.is_usable]
    values = np.column_stack([*map(scans.get_column, names)])[scans.is_usable]
    is_tissue = np.char.startswith(names, "t1_")
    has_t1 = np.isfinite(values[:, is_tissue]).any(axis=1)
    features, design = compute_normal_scores(values, centre[sample_indices]), nuisance[sample_indices]
    if has_t1.sum() < MIN_SCANS:
        features[:, is_tissue] = 0
    return _Visit(sample_indices, names, design, features, compute_residuals(design, features), has_t1)


def _compute_record_burden(
    visit: _Visit, carriers: codes.CodeCarriers, medications: Medications | None
) -> Floats | None:
    """The weighted count of heart diagnoses and drugs per scan; None if the scans do not predict it."""
    count = carriers.any_phase[visit.sample_indices] @ (1.0 + carriers.match_prefixes(codes.HEART_MUSCLE))
    if not can_predict_records(visit.adjusted, compute_record_score(count, visit.design)):
        return None
    columns = [carriers.prevalent, carriers.incident]
    if medications is not None:
        columns.append(codes.find_drug_users(medications, len(carriers.prevalent)))
    carries = np.hstack(columns)[visit.sample_indices]
    initial_weights = fit_weights(visit.adjusted, visit.names, visit.design, count)
    burden = carries @ codes.fit_code_weights(carries, visit.adjusted @ initial_weights.overall, visit.design)
    return burden if burden.any() else count


def _estimate_covariate_effects(
    visit: _Visit, weights: FeatureWeights, burden: Floats | None, covariate_count: int
) -> Floats:
    """Effects on severity of the design's first `covariate_count` columns, in units of the adjusted score.

    Sex also sets a heart's size, and age the number of diagnoses, but an effect on severity itself shows in
    every view. So each effect is the median over the views, with zero standing in for a missing one.
    """
    scores = [visit.features @ view for view in (weights.shape, weights.tissue) if view.any()]
    views = np.column_stack(scores if burden is None else [*scores, np.sqrt(burden)])
    adjusted = compute_residuals(visit.design, views)
    per_sd_of_severity = _estimate_loadings(adjusted) * np.maximum(adjusted.std(axis=0), 1e-9)
    effects = np.zeros((covariate_count, 3))
    effects[:, : views.shape[1]] = (
        fit_least_squares(visit.design, views)[:covariate_count] / per_sd_of_severity
    )
    return np.median(effects, axis=1) / SCORE_LOADING


def _estimate_loadings(views: Floats) -> Floats:
    """Each column's correlation with severity. For three, a one-factor model gives them exactly."""
    if views.shape[1] < 3:
        return np.full(views.shape[1], VIEW_LOADING)
    r = np.maximum(np.corrcoef(views.T), 0.01)
    return np.clip(np.sqrt([r[k, k - 1] * r[k, k - 2] / r[k - 1, k - 2] for k in range(3)]), 0.3, 0.95)
