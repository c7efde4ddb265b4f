"""Detects and removes the effects that drugs for the disease have on assays."""

from dataclasses import dataclass

import numpy as np

from evidence.cohort.protocols import Medications
from evidence.one_sample.models.covariate_adjustment import CovariateModel
from evidence.one_sample.models.exposure_decomposition import ExposureComponents
from evidence.typing import Bools, Floats, Ints

MIN_USER_COUNT = 50
MAX_DRUGS = 20
MIN_INDICATION_Z = 4.0
"""The association between drug use and disease above which a drug counts as treatment."""
MIN_SHIFT_Z = 5.0
MIN_CORRELATION_RATIO = 1.8
"""A marker of disease correlates less with treatment than with the outcome, since prescribing is the noisier
measure. A correlation this many times larger indicates an effect of the drugs.
"""


@dataclass(frozen=True)
class MedicationEffects:
    """Per protein: the most significant `drug` (-1 if none), its users' `shift` in SD, and the covariance
    with the primary outcome that all drugs induced.
    """

    names: list[str]
    drug: Ints
    shift: Floats
    induced_covariance: Floats


def remove_medication_effects(
    exposures: ExposureComponents,
    medications: Medications | None,
    disease_measures: Floats,
    covariates: Floats,
) -> tuple[MedicationEffects, Floats]:
    """Corrects `exposures` in place. `disease_measures` is (measures, samples), primary outcome first.

    Also returns each protein's z-score on the primary outcome, which the same pass computes.
    """
    disease = CovariateModel(disease_measures, exposures.index.design.basis).adjust_outcomes()
    names, is_user = _find_indicated_drugs(
        medications, np.asarray(disease.is_observed.any(axis=0)), disease.residuals.sum(axis=0)
    )
    adjusted = CovariateModel(np.vstack([disease_measures[:1], is_user]), covariates).adjust_outcomes()
    z = adjusted.regress_rows(exposures.read_residuals, exposures.rows).z
    effects = MedicationEffects(names, np.full(len(z), -1), np.zeros(len(z)), np.zeros(len(z)))
    drug_chi2 = np.sum(z[:, 1:] @ np.linalg.pinv(adjusted.correlation[1:, 1:]) * z[:, 1:], axis=1) - len(
        names
    )
    outcome_chi2 = z[:, 0] ** 2 * exposures.sample_count / adjusted.n[0]
    drugs = adjusted.residuals[1:].astype(float)
    estimator = np.linalg.pinv(drugs @ drugs.T) @ drugs
    for row in np.flatnonzero(
        drug_chi2 >= np.maximum(MIN_SHIFT_Z**2, MIN_CORRELATION_RATIO**2 * outcome_chi2)
    ).tolist():
        residuals = exposures.read_residuals(np.array([row]))[0]
        drug_component = (estimator @ residuals) @ drugs * (residuals != 0)
        effects.drug[row] = drug = np.abs(z[row, 1:]).argmax()
        effects.shift[row] = drugs[drug] @ residuals / (drugs[drug] @ drugs[drug])
        effects.induced_covariance[row] = drug_component @ disease.residuals[0] / disease.n[0]
        exposures.write_residuals(row, (residuals - drug_component)[None])
    return effects, z[:, 0]


def _find_indicated_drugs(
    medications: Medications | None, rows: Bools, score: Floats
) -> tuple[list[str], Floats]:
    """Returns the drug codes and a (drugs, samples) indicator of use."""
    if medications is None or not len(medications.code):
        return [], np.zeros((0, len(rows)))
    codes, drug = np.unique(medications.code, return_inverse=True)
    drug, sample = np.divmod(np.unique(drug * len(rows) + medications.sample_index), len(rows))
    user_counts = np.bincount(drug, rows[sample], len(codes))
    z = np.bincount(drug, score[sample], len(codes)) / (
        score[rows].std() * np.sqrt(np.maximum(user_counts, 1))
    )
    z[(user_counts < MIN_USER_COUNT) | (user_counts > rows.sum() - MIN_USER_COUNT)] = 0
    selected = [drug_index for drug_index in np.argsort(-z)[:MAX_DRUGS] if z[drug_index] >= MIN_INDICATION_Z]
    is_user = np.zeros((len(selected), len(rows)))
    for position, drug_index in enumerate(selected):
        is_user[position, sample[drug == drug_index]] = 1
    return codes[selected].tolist(), is_user
