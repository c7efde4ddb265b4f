"""Reads a world from its files for validation, independently of the generator's state."""

from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from isal import igzip
from pydantic import BaseModel

from worlds.arrays import compute_correlation
from worlds.key import AnswerKey, read_key, read_severity
from worlds.model.structural_equations import Equations
from worlds.release.records import ID

MIN_SIGNAL_Z = 3.0  # |z| at which an analyst would accept an association
MAX_NULL_Z = 4.0  # exceeded by 1 in 16,000 null tests; a panel runs several hundred
BACKGROUND_VARIANTS = 100


class CheckResult(BaseModel, frozen=True):
    check: str
    subject: str
    passed: bool
    detail: str


def compute_z_score(first: np.ndarray, second: np.ndarray) -> float:
    """Return Fisher's z of the correlation over complete rows, or zero if either input is constant."""
    is_observed = np.isfinite(first) & np.isfinite(second)
    first, second = first[is_observed].astype(float), second[is_observed].astype(float)
    if len(first) < 4 or np.ptp(first) == 0 or np.ptp(second) == 0:
        return 0.0
    return float(
        np.arctanh(np.clip(compute_correlation(first, second), -0.999999, 0.999999)) * np.sqrt(len(first) - 3)
    )


class WorldFiles:
    """Columns are returned in the order of the ground truth's participant ids."""

    def __init__(self, release: Path, sealed: Path) -> None:
        self.release, self.sealed = release, sealed
        self.key: AnswerKey = read_key(sealed)
        self.equations = Equations.load(sealed)
        severity = read_severity(sealed)
        self.ids = pd.Index(severity)
        self.severity = np.array(list(severity.values()))
        self.late_severity = np.array(list(read_severity(sealed, late=True).values()))
        self.covariates = self.read_table("covariates").reindex(self.ids)
        self.imaged = self.covariates["imaged"].to_numpy(bool)

    def has_table(self, name: str) -> bool:
        return (self.release / f"{name}.parquet").exists()

    def read_table(self, name: str, columns: list[str] | None = None) -> pd.DataFrame:
        """Indexed by participant id, in the file's own order."""
        table = pd.read_parquet(self.release / f"{name}.parquet", columns=columns and [ID, *columns])
        return table.set_index(ID) if ID in table else table

    def read_column(self, name: str, table: str = "proteomics") -> np.ndarray:
        return self.read_table(table, [name])[name].reindex(self.ids).to_numpy(float)

    def compute_imaged_z(self, first: np.ndarray, second: np.ndarray) -> float:
        return compute_z_score(first[self.imaged], second[self.imaged])

    @cached_property
    def genotypes(self) -> dict[str, np.ndarray]:
        """ALT counts of the planted proteins' cis variants, and of some others, in the file's order."""
        planted = [
            *self.key.drivers,
            *self.key.decoys,
            *([self.key.surrogate.protein] if self.key.surrogate else []),
        ]
        requested = {
            self.key.cis_variants[p] for p in [*planted, *list(self.key.cis_variants)[:BACKGROUND_VARIANTS]]
        }
        dosages = {}
        with igzip.open(self.release / "genotypes.vcf.gz") as file:
            header = next(line for line in file if line.startswith(b"#CHROM"))
            rows = pd.Index(header.decode().split()[9:]).get_indexer(self.ids)
            for line in file:
                name = line[:100].split(b"\t")[2].decode()
                if name in requested:
                    alleles = np.frombuffer(line.split(b"\t", 9)[9], np.uint8).reshape(-1, 4)[rows, ::2]
                    dosages[name] = np.where(alleles == ord("."), np.nan, alleles == ord("1")).sum(axis=1)
        return dosages

    def get_cis_dosage(self, protein: str) -> np.ndarray:
        return self.genotypes[self.key.cis_variants[protein]]
