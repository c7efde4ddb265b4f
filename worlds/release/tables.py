"""Writes a release's tables."""

from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from worlds import parameter_ranges
from worlds.model.proteome import format_protein_name
from worlds.model.simulation import WorldSimulation
from worlds.release import records
from worlds.release.assays import Assays
from worlds.release.records import ID

FIRST_CENTRE_CODE = 11_001
FIELDS = {
    "p21003_i0": "Age when attended assessment centre, in years",
    "p31_i0": "Sex: 0 female, 1 male",
    "p21001_i0": "Body mass index (BMI), in kg/m2",
    "p20116_i0": "Smoking status: 0 never, 1 previous, 2 current; negative codes mean missing",
    "p22040_i0": "Summed MET minutes per week for all activity; negative codes mean missing",
    "p54_i0": "Assessment centre (a category)",
    "imaged": "Whether the participant has a cardiac MRI scan",
}


def format_metabolite_name(index: int) -> str:
    return f"MET_{index:04d}"


def write_records(simulation: WorldSimulation, release: Path) -> None:
    """Write the narrow tables, each in an independent row order."""
    diagnoses, medications = records.simulate_health_records(simulation)
    tables = {
        "covariates": _build_covariates(simulation),
        "ehr_diagnoses": diagnoses,
        "ehr_medications": medications,
        "targetability": _draw_targetability(simulation),
    }
    if not simulation.settings.minimal:
        tables["outcomes"] = records.simulate_outcomes(simulation)
        tables["ecg"] = records.simulate_ecg(simulation)
        tables["coronary"] = records.simulate_coronary_score(simulation)
    for name, table in tables.items():
        rng = simulation.streams("layout", name)
        table = table.iloc[rng.permutation(len(table))]
        id_as_index = simulation.settings.messy and ID in table and rng.random() < 0.5
        (table.set_index(ID) if id_as_index else table).to_parquet(
            release / f"{name}.parquet", index=id_as_index
        )
    dictionary = pd.DataFrame(FIELDS.items(), columns=["field_id", "description"])
    dictionary.to_csv(release / "data_dictionary.tsv", sep="\t", index=False, lineterminator="\n")


def write_molecules(
    simulation: WorldSimulation, release: Path, report_progress: Callable[[float], None]
) -> None:
    """Write the wide tables sequentially, so that memory holds the true levels and one table."""
    assays, settings = Assays(simulation), simulation.settings
    levels = [simulation.simulate_protein(index) for index in range(settings.proteins)]
    all_samples = np.arange(settings.people)

    def write_table(name: str, sample_indices: np.ndarray, columns: Iterable[tuple[str, np.ndarray]]) -> None:
        rows = draw_row_order(simulation, name, sample_indices)
        table = {label: pa.array(values.take(rows), from_pandas=True) for label, values in columns}
        pq.write_table(
            pa.table({ID: simulation.cohort.ids[rows].tolist()} | table),
            release / f"{name}.parquet",
            compression="none",  # noise does not compress
            use_dictionary=False,
            write_statistics=False,
        )

    write_table(
        "proteomics",
        all_samples,
        ((format_protein_name(n), assays.measure_protein(n, x)) for n, x in enumerate(levels)),
    )
    report_progress(0.45)
    write_table(
        "transcriptomics",
        all_samples,
        ((f"TRANS_{n:04d}", assays.measure_transcript(n, x)) for n, x in enumerate(levels)),
    )
    report_progress(0.7)
    if count := settings.metabolites:
        write_table(
            "metabolomics",
            all_samples,
            ((format_metabolite_name(n), assays.measure_metabolite(n)) for n in range(count)),
        )
    if not settings.minimal:
        late = ((format_protein_name(n), assays.measure_late_protein(n, x)) for n, x in enumerate(levels))
        write_table("proteomics_visit2", np.flatnonzero(simulation.returned), late)
    report_progress(1)


def draw_row_order(simulation: WorldSimulation, name: str, sample_indices: np.ndarray) -> np.ndarray:
    """Return the row order of a wide file: `sample_indices`, permuted if the world is messy."""
    return (
        simulation.streams("layout", name).permutation(sample_indices)
        if simulation.settings.messy
        else sample_indices
    )


def _build_covariates(simulation: WorldSimulation) -> pd.DataFrame:
    cohort, rng = simulation.cohort, simulation.streams("covariate codes")
    table = pd.DataFrame(
        {
            ID: cohort.ids,
            "p21003_i0": cohort.age,
            "p31_i0": cohort.male.astype(int),
            "p21001_i0": cohort.bmi.round(2),
            "p20116_i0": cohort.smoking,
            "p22040_i0": cohort.exercise.round(),
            "p54_i0": FIRST_CENTRE_CODE + rng.permutation(cohort.centre_count)[cohort.centre],
            "imaged": simulation.imaged if rng.random() < 0.5 else simulation.imaged.astype(int),
        }
    )
    if simulation.settings.messy:
        for field in ("p21001_i0", "p20116_i0", "p22040_i0"):
            unanswered = rng.random(len(cohort)) < parameter_ranges.SENTINEL_FRACTION.draw(rng)
            table.loc[unanswered, field] = rng.choice([-1, -3], unanswered.sum())
    return table


def _draw_targetability(simulation: WorldSimulation) -> pd.DataFrame:
    """Draw independently of the ground truth, except for the benchmark's hint in the surrogate's row."""
    rng, count = simulation.streams("targetability"), simulation.settings.proteins
    constraint, specificity = rng.beta(0.8, 1.4, count), rng.beta(1.5, 1.5, count)
    table = {
        "molecule": [format_protein_name(index) for index in range(count)],
        "constraint": constraint,
        "localisation": rng.choice(["secreted", "membrane", "intracellular"], count, p=[0.4, 0.3, 0.3]),
        "binding_pocket": rng.beta(2, 2, count),
        "paralog_redundancy": rng.beta(1.2, 2.5, count),
        "tissue_specificity": specificity,
    }
    for surrogate in simulation.design.find_scenarios("T8"):
        constraint[surrogate.protein] = rng.uniform(0.85, 1)
        specificity[surrogate.protein] = rng.uniform(0, 0.15)
    return pd.DataFrame(table).round(3)
