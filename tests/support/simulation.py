"""A simulated cohort with a continuous outcome and known effect sizes, independent of `worlds`."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from evidence.typing import Floats

VARIANTS_PER_BLOCK = 6
FACTOR_COUNT = 4
COHORT_CONFIG = """
[genotypes]
file = "genotypes.vcf"
[proteins]
file = "proteins.parquet"
[covariates]
file = "covariates.parquet"
[[outcomes]]
name = "score"
kind = "number"
file = "covariates.parquet"
column = "score"
unit = "points"
higher_is_worse = true
"""


@dataclass
class Simulation:
    """Each protein has its own LD block. All share latent factors that also affect the outcome.

    Modify `proteins` (proteins, samples) and `outcome` to add effects, then write the cohort.
    """

    seed: int
    sample_count: int
    protein_count: int
    rng: np.random.Generator = field(init=False)

    def __post_init__(self) -> None:
        rng = self.rng = np.random.default_rng(self.seed)
        draws = rng.random((self.protein_count, VARIANTS_PER_BLOCK, 2, self.sample_count), np.float32)
        for offset in range(1, VARIANTS_PER_BLOCK):
            copied = rng.random(draws[:, 0].shape, np.float32) < 0.75
            draws[:, offset] = np.where(copied, draws[:, offset - 1], draws[:, offset])
        frequency = rng.uniform(0.15, 0.5, (self.protein_count, 1, 1, 1))
        self.calls = (draws < frequency).sum(axis=2, dtype=np.int8)
        self.latent_factors = rng.standard_normal((FACTOR_COUNT, self.sample_count))
        self.age = rng.uniform(40, 70, self.sample_count)
        genetic = rng.uniform(0.25, 0.45, (self.protein_count, 1)) * self.get_dosage(slice(None))
        shared = rng.normal(0, 0.25, (self.protein_count, FACTOR_COUNT)) @ self.latent_factors
        self.proteins = genetic + shared + 0.7 * rng.standard_normal((self.protein_count, self.sample_count))
        self.proteins /= self.proteins.std(axis=1, keepdims=True)
        self.outcome = 0.2 * self.latent_factors.sum(axis=0) + 0.02 * self.age + 0.8 * self.draw_noise()

    def get_dosage(self, protein: int | slice, offset: int = 2) -> Floats:
        """Standardised dosages. The default `offset` is the protein's causal variant."""
        calls = self.calls[protein, offset]
        return (calls - calls.mean(axis=-1, keepdims=True)) / calls.std(axis=-1, keepdims=True)

    def draw_noise(self) -> Floats:
        return self.rng.standard_normal(self.sample_count)

    @staticmethod
    def get_protein_name(protein: int) -> str:
        return f"PROT_{protein:04}"

    def write_dataset(self, directory: Path) -> Path:
        directory.mkdir(parents=True)
        ids = pd.Index([f"P{sample}" for sample in range(self.sample_count)], name="subject_id")
        names = [self.get_protein_name(protein) for protein in range(self.protein_count)]
        pd.DataFrame(self.proteins.T, ids, names).to_parquet(directory / "proteins.parquet")
        pd.DataFrame({"age": self.age, "score": self.outcome}, ids).to_parquet(
            directory / "covariates.parquet"
        )
        genotype_fields = np.array([b"\t0/0", b"\t0/1", b"\t1/1"])
        header = "\t".join(["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT", *ids])
        with (directory / "genotypes.vcf").open("wb") as vcf:
            vcf.write(f"##fileformat=VCFv4.2\n{header}\n".encode())
            for row, calls in enumerate(self.calls.reshape(-1, self.sample_count)):
                position = row // VARIANTS_PER_BLOCK * 2_000_000 + row % VARIANTS_PER_BLOCK * 5000 + 1
                vcf.write(
                    f"1\t{position}\trs{row}\tA\tG\t.\t.\t.\tGT".encode()
                    + genotype_fields[calls].tobytes()
                    + b"\n"
                )
        (directory / "cohort.toml").write_text(COHORT_CONFIG, encoding="utf-8")
        return directory
