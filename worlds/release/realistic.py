"""Writes a world of the realistic regime as a cohort directory, with its truth beside it."""

from pathlib import Path

import numpy as np
import pandas as pd
from bed_reader import to_bed
from pydantic import BaseModel

from worlds.errors import WorldError
from worlds.model.proteome import format_protein_name
from worlds.model.realistic import LOCUS_VARIANT_COUNT, ProteinTruth, RealisticSettings, simulate_cohort

TRUTH_FILE = "truth.json"
CHROMOSOME_COUNT, LOCUS_SPACING, VARIANT_SPACING = 22, 4_000_000, 4_000
COHORT_CONFIG = """\
[genotypes]
file = "genotypes.bed"

[proteins]
file = "proteins.parquet"

[covariates]
file = "covariates.parquet"

[[outcomes]]
name = "disease"
label = "simulated disease"
kind = "binary"
file = "outcomes.parquet"
column = "disease"
"""


class RealisticTruth(BaseModel, frozen=True):
    version: int = 1
    settings: RealisticSettings
    proteins: dict[str, ProteinTruth]


def write_realistic_world(settings: RealisticSettings, directory: Path) -> RealisticTruth:
    """Write `directory/release` and `directory/sealed`. Neither may exist."""
    release, sealed = directory / "release", directory / "sealed"
    if release.exists() or sealed.exists():
        raise WorldError(f"{directory} already holds a world, which is never overwritten. Choose another.")
    cohort = simulate_cohort(settings)
    release.mkdir(parents=True)
    sealed.mkdir()
    ids = pd.Index([f"P{sample:06d}" for sample in range(settings.people)], name="subject_id")
    names = [format_protein_name(protein) for protein in range(settings.proteins)]
    pd.DataFrame(cohort.assays.T, ids, names).to_parquet(release / "proteins.parquet", use_dictionary=False)
    pd.DataFrame({"age": cohort.age}, ids).to_parquet(release / "covariates.parquet")
    pd.DataFrame({"disease": cohort.is_case.astype(int)}, ids).to_parquet(release / "outcomes.parquet")
    locus, offset = np.divmod(np.arange(settings.proteins * LOCUS_VARIANT_COUNT), LOCUS_VARIANT_COUNT)
    chromosome, rank = np.divmod(locus, -(-settings.proteins // CHROMOSOME_COUNT))
    properties = {
        "iid": ids.tolist(),
        "sid": [f"rs{number + 1}" for number in range(len(locus))],
        "chromosome": (chromosome + 1).astype(str),
        "bp_position": (rank + 1) * LOCUS_SPACING + offset * VARIANT_SPACING,
        "allele_1": ["G"] * len(locus),
        "allele_2": ["A"] * len(locus),
    }
    to_bed(release / "genotypes.bed", cohort.calls.reshape(len(locus), -1).T, properties, num_threads=1)
    (release / "cohort.toml").write_text(COHORT_CONFIG, encoding="utf-8")
    truth = RealisticTruth(settings=settings, proteins=dict(zip(names, cohort.truth, strict=True)))
    (sealed / TRUTH_FILE).write_text(truth.model_dump_json(indent=2), encoding="utf-8")
    return truth
