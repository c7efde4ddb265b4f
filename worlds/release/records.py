"""Health records: diagnoses, drugs, deaths, the ECG and the coronary score. All rates are assumed."""

import numpy as np
import pandas as pd

from worlds import parameter_ranges
from worlds.arrays import draw_correlated, select_top_fraction, standardise_values
from worlds.model.simulation import FOLLOW_UP_YEARS, WorldSimulation

ID = "subject_id"
FIRST_VISIT = np.datetime64("2020-01-01")
YEARS_OF_HISTORY = 15

# code: (prevalence, loadings of its liability, drug or None)
COMORBIDITIES: dict[str, tuple[float, dict[str, float], str | None]] = {
    "I50.9": (0.03, {"severity": 0.6, "age": 0.15}, "C03CA01"),
    "I48.9": (0.06, {"severity": 0.3, "age": 0.3}, "B01AF02"),
    "R06.0": (0.05, {"severity": 0.3, "bmi": 0.2, "smoking": 0.15}, None),
    "I10": (0.27, {"severity": 0.1, "age": 0.3, "bmi": 0.3}, "C08CA01"),
    "E11.9": (0.07, {"bmi": 0.45, "age": 0.15}, "A10BA02"),
    "E78.0": (0.14, {"age": 0.3, "bmi": 0.15}, "C10AA01"),
    "E66.9": (0.06, {"bmi": 0.8}, None),
    "J44.9": (0.04, {"smoking": 0.5, "age": 0.2}, "R03BB04"),
    "M17.9": (0.08, {"age": 0.3, "bmi": 0.25}, "M01AE01"),
    "H26.9": (0.09, {"age": 0.45}, None),
    "K57.3": (0.11, {"age": 0.25}, None),
    "K21.9": (0.1, {"bmi": 0.12}, "A02BC01"),
    "K44.9": (0.1, {"age": 0.12}, None),
    "K40.9": (0.05, {"male": 0.45}, None),
    "K80.2": (0.04, {"bmi": 0.2, "male": -0.2}, None),
    "E03.9": (0.06, {"male": -0.3}, "H03AA01"),
    "J45.9": (0.09, {}, "R03AC02"),
    "F32.9": (0.06, {"smoking": 0.12}, "N06AB06"),
    "M54.5": (0.06, {}, "N02BE01"),
    "N39.0": (0.06, {"age": 0.15}, "J01XE01"),
    "C44.3": (0.04, {"age": 0.3}, None),
    "D64.9": (0.05, {}, "B03AA07"),
    "G43.9": (0.02, {"male": -0.2}, "N02CC01"),
    "S52.5": (0.02, {}, None),
}


def simulate_health_records(simulation: WorldSimulation) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Diagnoses run until death or the end of follow-up. Drugs are those taken at the first visit."""
    ids = simulation.cohort.ids
    diagnoses, drugs = _simulate_disease_records(simulation)
    for code, (fraction, loadings, drug) in COMORBIDITIES.items():
        rng = simulation.streams("diagnosis", code)
        liability = np.sqrt(1 - sum(x * x for x in loadings.values())) * rng.standard_normal(len(ids))
        liability += sum(loading * simulation.causes[cause] for cause, loading in loadings.items())
        sample_indices = np.flatnonzero(select_top_fraction(liability, fraction))
        years = rng.uniform(-YEARS_OF_HISTORY, FOLLOW_UP_YEARS, len(sample_indices))
        diagnoses.append(
            _build_diagnosis_table(simulation, sample_indices, np.full(len(sample_indices), code), years)
        )
        if drug:
            users = sample_indices[(years < 0) & (rng.random(len(sample_indices)) < 0.7)]
            drugs.append(pd.DataFrame({ID: ids[users], "atc": drug}))
    table = pd.concat(diagnoses, ignore_index=True)
    if simulation.streams("code style").random() < 0.5:
        table["icd10"] = table["icd10"].str.replace(".", "")
    return table, pd.concat(drugs, ignore_index=True).drop_duplicates()


def _simulate_disease_records(simulation: WorldSimulation) -> tuple[list[pd.DataFrame], list[pd.DataFrame]]:
    """Prevalent cases follow severity at the first visit, and incident ones severity at year five."""
    rng, presentation = simulation.streams("the disease"), simulation.presentation
    liability = draw_correlated(
        rng, standardise_values(simulation.late_severity), parameter_ranges.DIAGNOSIS_CORRELATION.draw(rng)
    )
    liability[simulation.prevalent] = liability.min()
    sample_indices = np.flatnonzero(
        simulation.prevalent | select_top_fraction(liability, parameter_ranges.INCIDENCE.draw(rng))
    )
    span = np.where(simulation.prevalent[sample_indices], -YEARS_OF_HISTORY, FOLLOW_UP_YEARS)
    cases = _build_diagnosis_table(
        simulation,
        sample_indices,
        rng.choice(presentation.codes, len(sample_indices)),
        span * rng.random(len(sample_indices)),
    )
    treated = simulation.cohort.ids[simulation.treated]
    drugs = [
        pd.DataFrame({ID: treated[rng.random(len(treated)) < 0.7], "atc": drug})
        for drug in presentation.drugs
    ]
    return [cases], drugs


def _build_diagnosis_table(
    simulation: WorldSimulation, sample_indices: np.ndarray, codes: np.ndarray, years: np.ndarray
) -> pd.DataFrame:
    rows = {
        ID: simulation.cohort.ids[sample_indices],
        "icd10": codes,
        "date": FIRST_VISIT + np.floor(years * 365.25).astype("timedelta64[D]"),
        "disease_phase": np.where(years < 0, "prevalent", "incident"),
    }
    return pd.DataFrame(rows)[years < simulation.death_years[sample_indices]]


def simulate_outcomes(simulation: WorldSimulation) -> pd.DataFrame:
    rng, scores = simulation.streams("mace"), simulation.cohort.z_scores
    risk = 0.35 * (simulation.severity + simulation.late_severity)
    risk += 0.4 * scores["age"] + 0.3 * scores["male"] + 0.2 * scores["smoking"]
    mace_years = rng.exponential(np.exp(-risk) / parameter_ranges.MACE_RATE.draw(rng))
    follow_up_years = np.minimum(simulation.death_years, FOLLOW_UP_YEARS)
    return pd.DataFrame(
        {
            ID: simulation.cohort.ids,
            "death": (simulation.death_years < FOLLOW_UP_YEARS).astype(np.int8),
            "death_years": follow_up_years,
            "mace": (mace_years < follow_up_years).astype(np.int8),
            "mace_years": np.minimum(mace_years, follow_up_years),
        }
    )


def simulate_ecg(simulation: WorldSimulation) -> pd.DataFrame:
    """Taken at the imaging visit."""
    rng, athlete = simulation.streams("ecg"), simulation.cohort.athlete
    qrs, qtc, voltage = (draw_correlated(rng, simulation.severity, r) for r in simulation.presentation.ecg)
    columns = {
        "heart_rate": 62 + 10 * draw_correlated(rng, simulation.severity, 0.15) - 9 * athlete,
        "pr_ms": 164 + 24 * draw_correlated(rng, simulation.cohort.z_scores["age"], 0.2),
        "qrs_ms": 88 + 12 * qrs,
        "qtc_ms": 420 + 24 * qtc,
        "voltage_mv": 2.1 * np.exp(0.28 * voltage + 0.2 * athlete),
    }
    return pd.DataFrame({ID: simulation.cohort.ids} | columns)[simulation.imaged].round(2)


def simulate_coronary_score(simulation: WorldSimulation) -> pd.DataFrame:
    """A calcium score, zero in about half, taken at the imaging visit."""
    scores = simulation.cohort.z_scores
    plaque = draw_correlated(
        simulation.streams("coronary"), simulation.severity, simulation.presentation.coronary
    )
    plaque = standardise_values(
        plaque + 0.45 * scores["age"] + 0.3 * scores["male"] + 0.2 * scores["smoking"]
    )
    calcium = np.rint(60 * np.expm1(1.4 * plaque.clip(0)))
    return pd.DataFrame({ID: simulation.cohort.ids, "calcium_score": calcium})[simulation.imaged]
