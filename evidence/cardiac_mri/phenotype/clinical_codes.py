"""Selection of the diagnosis and drug codes that indicate a cohort's heart disease.

Only codes for heart disease and its direct signs are candidates, and a candidate is selected only if its
carriers have worse scans. Risk factors (hypertension, diabetes, lipids,
obesity) are never candidates: they have many effects, and are not the disease.
"""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from evidence.cardiac_mri.phenotype.regression import compute_residuals, standardise_columns
from evidence.cohort.protocols import Diagnoses, Medications
from evidence.typing import Bools, Floats, Ints

HEART_MUSCLE = ("I42", "I43", "I50", "I110", "I130", "I132")
"""Cardiomyopathy and heart failure."""
ISCHAEMIC = ("I20", "I21", "I22", "I23", "I24", "I25")
RHYTHM = ("I44", "I45", "I46", "I47", "I48", "I49")
OTHER_HEART = ("I11", "I13", "I27", "I34", "I35", "I36", "I40", "I41", "I51")
"""Hypertensive heart disease, pulmonary hypertension, valves, myocarditis and cardiomegaly."""
SIGNS = ("J81", "R00", "R06", "R07", "R55", "R570", "R60", "R931", "R943", "Z450", "Z941", "Z95")
"""Congestion, palpitations, breathlessness, chest pain, fainting, abnormal heart tests and devices."""
HEART_DISEASE = (*HEART_MUSCLE, *ISCHAEMIC, *RHYTHM, *OTHER_HEART, *SIGNS)
HEART_DRUGS = ("A10BK", "B01", "C01", "C03", "C07", "C08", "C09", "C10")

MIN_CARRIERS = 30
"""A rarer code is pooled with the rest of its three-character category."""
MIN_Z = 2.5
"""One-sided p of 0.006: among a few dozen candidates, a false positive is rare and gets a small weight."""
DRUG_CLASS_LENGTH = 4


@dataclass(frozen=True)
class CodeCarriers:
    """Carrier indicators (samples, codes) of the candidate codes, before and after baseline."""

    codes: list[str]
    prevalent: Bools
    incident: Bools

    @property
    def any_phase(self) -> Bools:
        return self.prevalent | self.incident

    def match_prefixes(self, prefixes: tuple[str, ...]) -> Bools:
        return np.array([code.startswith(prefixes) for code in self.codes], dtype=bool)


def find_diagnosis_carriers(diagnoses: Diagnoses, sample_count: int) -> CodeCarriers:
    distinct, index = np.unique(diagnoses.code, return_inverse=True)
    counts = Counter[str]()
    for code, count in zip(distinct.tolist(), np.bincount(index).tolist(), strict=True):
        counts[code[:4]] += count
    labels = [
        code[: 4 if counts[code[:4]] >= MIN_CARRIERS else 3] if code.startswith(HEART_DISEASE) else ""
        for code in distinct.tolist()
    ]
    codes, column = _encode_labels(labels, index)
    before, after = ~diagnoses.incident, diagnoses.incident
    return CodeCarriers(
        codes,
        _build_indicator_matrix(diagnoses.sample_index[before], column[before], (sample_count, len(codes))),
        _build_indicator_matrix(diagnoses.sample_index[after], column[after], (sample_count, len(codes))),
    )


def find_drug_users(medications: Medications, sample_count: int) -> Bools:
    """Indicators (samples, classes) of taking each class of heart drug."""
    distinct, index = np.unique(medications.code, return_inverse=True)
    labels = [code[:DRUG_CLASS_LENGTH] if code.startswith(HEART_DRUGS) else "" for code in distinct.tolist()]
    classes, column = _encode_labels(labels, index)
    return _build_indicator_matrix(medications.sample_index, column, (sample_count, len(classes)))


def _encode_labels(labels: list[str], index: Ints) -> tuple[list[str], Ints]:
    """The distinct labels, and each row's index among them; -1 where its label is empty."""
    distinct = sorted(set(labels) - {""})
    return distinct, np.array([distinct.index(label) if label else -1 for label in labels], dtype=int)[index]


def _build_indicator_matrix(sample_index: Ints, column: Ints, shape: tuple[int, int]) -> Bools:
    indicators = np.zeros(shape, bool)
    indicators[sample_index[column >= 0], column[column >= 0]] = True
    return indicators


def fit_code_weights(indicators: Bools, score: Floats, design: Floats) -> Floats:
    """A weight of zero or more for each column of `indicators`, by non-negative least squares on `score`."""
    adjusted = compute_residuals(design, indicators.astype(float))
    z = standardise_columns(adjusted).T @ standardise_columns(score) / np.sqrt(len(score))
    weights = np.zeros(indicators.shape[1])
    if (is_associated := z > MIN_Z).any():
        # A ridge penalty, equal to ten more carriers with average scans, shrinks the weights of rare codes.
        gram = adjusted[:, is_associated].T @ adjusted[:, is_associated] + 10 * np.eye(is_associated.sum())
        root = np.linalg.cholesky(gram)
        weights[is_associated] = nnls(root.T, np.linalg.solve(root, adjusted[:, is_associated].T @ score))[0]
    return weights


def select_disease_codes(
    carriers: CodeCarriers, imaged: Ints, score: Floats, design: Floats
) -> dict[str, float]:
    """The codes whose carriers have a worse scan `score`, with weights in its units, in descending order.

    `score` and `design` have a row for each sample index in `imaged`.
    """
    weights = fit_code_weights(carriers.any_phase[imaged], score, design)
    return {
        carriers.codes[index]: float(weights[index]) for index in np.argsort(-weights) if weights[index] > 0
    }


def compute_code_burden(indicators: Bools, carriers: CodeCarriers, codes: dict[str, float]) -> Floats | None:
    """Each participant's weighted count of `codes`, in SD units; None if it is constant."""
    total = standardise_columns(indicators @ np.array([codes.get(code, 0.0) for code in carriers.codes]))
    return total if total.any() else None
