"""The SYNTHETIC genes, metabolites, diseases and summary statistics that `SourcesServer` serves.

Every name, id and value here is invented. States with "synthetic artery disease", which has an indexed file:

    SYNA1, SYNA2, SYNA3    A: log odds per SD of 0.4, -0.3 and 0
    SYNH1                  A: the disease has its own causal variant, in partial LD with the pQTL
    SYNB1                  B: the outcome file lacks its instruments
    SYNC1                  C: it has only a trans-pQTL
    synthurate, synthanol  A: 0.5, with effector genes; 0, with none
    synthglycine           B: the outcome file lacks its instruments
    synthamine, synthose   C: a measurement trait with no study; no measurement trait

"synthetic joint disease" has a study with no indexed file (B), and "synthetic rare disease" has none (C).
"""

import math
import random
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

EXPOSURE_SE = 0.01
OUTCOME_SE = 0.008
ALLELE_FREQUENCY = 0.3
VARIANT_SPACING = 500
LD_DECAY_LENGTH = 8000
FLANK_LENGTH = 50_000


@dataclass(frozen=True)
class Signal:
    """A causal A-to-G variant. `beta` is in SD of the exposure per G allele."""

    chromosome: str
    position: int
    beta: float
    is_trans: bool = False
    effector: str | None = None

    @property
    def id(self):
        return f"synthetic-{self.chromosome}-{self.position}"

    @property
    def rsid(self):
        return make_rsid(self.chromosome, self.position)

    def compute_ld(self, position):
        return math.exp(-abs(position - self.position) / LD_DECAY_LENGTH)


@dataclass(frozen=True)
class Exposure:
    """`effect` is the log odds of the disease per SD, or None if the outcome file lacks the signals.

    `outcome_shift` is the distance from each signal to the disease's causal variant.
    """

    name: str
    number: int
    signals: tuple[Signal, ...] = ()
    effect: float | None = None
    synonyms: tuple[str, ...] = ()
    outcome_shift: int = 0
    has_trait: bool = True

    @property
    def gene_id(self):
        return f"ENSG999{self.number:08}"

    @property
    def uniprot_id(self):
        return f"Z0SYN{self.number}"

    @property
    def trait_id(self):
        return f"EFO_99900{self.number}"

    @property
    def chebi_id(self):
        return f"CHEBI:99900{self.number}"

    @property
    def pubchem_id(self):
        return 999_000_000 + self.number

    @property
    def study_id(self):
        return f"GCST999000{self.number}" if self in METABOLITES else f"SYNTHETIC_PQTL_{self.name}"


@dataclass(frozen=True)
class Disease:
    id: str
    name: str
    synonyms: tuple[str, ...] = ()
    study_ids: tuple[str, ...] = ()


def make_rsid(chromosome, position):
    return f"rs9{int(chromosome):02}{position:09}"


def make_loci(position, count, effectors=()):
    return tuple(
        Signal(
            str(index + 1),
            position,
            (0.3 - 0.015 * index) * (-1) ** index,
            effector=effectors[index] if index < len(effectors) else None,
        )
        for index in range(count)
    )


# SYNA1 lies in the region that the contract check reads.
GENES = (
    Exposure(
        "SYNA1",
        1,
        (Signal("1", 109_275_000, -0.35), Signal("1", 109_475_000, 0.2), Signal("9", 5_000_000, 0.1, True)),
        effect=0.4,
        synonyms=("SYNALIAS",),
    ),
    Exposure("SYNA2", 2, (Signal("2", 20_000_000, 0.3),), effect=-0.3, synonyms=("SYNSHARED",)),
    Exposure("SYNA3", 3, (Signal("3", 20_000_000, 0.3),), effect=0, synonyms=("SYNSHARED",)),
    Exposure("SYNB1", 4, (Signal("4", 20_000_000, 0.3),)),
    Exposure("SYNC1", 5, (Signal("5", 20_000_000, 0.1, True),)),
    Exposure("SYNH1", 6, (Signal("6", 20_000_000, 0.3),), effect=0.5, outcome_shift=8000),
)
METABOLITES = (
    Exposure("synthurate", 11, make_loci(40_000_000, 12, ("SYNA1", "SYNA2")), 0.5, ("synthuric acid",)),
    Exposure("synthanol", 12, make_loci(50_000_000, 5), effect=0),
    Exposure("synthglycine", 13, make_loci(60_000_000, 4, ("SYNB1",))),
    Exposure("synthamine", 14),
    Exposure("synthose", 15, has_trait=False),
)

MULTI_TRAIT_STUDY_ID = "GCST99900101"
UNINDEXED_STUDY_ID = "GCST99900102"
INDEXED_STUDY_ID = "GCST99900103"
CASE_COUNTS = {
    MULTI_TRAIT_STUDY_ID: 90_000,
    UNINDEXED_STUDY_ID: 70_000,
    INDEXED_STUDY_ID: 50_000,
    "GCST99900104": 5000,
}
ARTERY_DISEASE = Disease(
    "MONDO_9990001",
    "synthetic artery disease",
    ("SYNAD", "synthetic syndrome"),
    (MULTI_TRAIT_STUDY_ID, UNINDEXED_STUDY_ID, INDEXED_STUDY_ID),
)
DISEASES = (
    ARTERY_DISEASE,
    Disease("MONDO_9990002", "synthetic joint disease", ("synthetic syndrome",), ("GCST99900104",)),
    Disease("HP_9990002", "Synthetic joint disease"),
    Disease("MONDO_9990003", "synthetic rare disease"),
)
OUTCOME_HEADER = (
    "chromosome\tbase_pair_location\teffect_allele\tother_allele\tbeta\tstandard_error\t"
    "effect_allele_frequency\tp_value\trsid\tvariant_id"
)


@cache
def compute_outcome_betas():
    """Return the log odds per G allele by (chromosome, position), with noise of 0.3 standard errors."""
    rng = random.Random(17)
    betas = {}
    for exposure in GENES + METABOLITES:
        for signal in exposure.signals if exposure.effect is not None else ():
            for offset in range(-FLANK_LENGTH, FLANK_LENGTH + 1, VARIANT_SPACING):
                ld = signal.compute_ld(signal.position + offset - exposure.outcome_shift)
                beta = exposure.effect * signal.beta * ld + rng.gauss(0, 0.3 * OUTCOME_SE)
                betas[int(signal.chromosome), signal.position + offset] = beta
    return dict(sorted(betas.items()))


@cache
def list_outcome_rows():
    """On even chromosomes the effect allele is the reference allele, so a reader must harmonise."""
    rows = []
    for (chromosome, position), beta in compute_outcome_betas().items():
        p = math.erfc(abs(beta) / OUTCOME_SE / math.sqrt(2))
        effect = (
            f"G\tA\t{beta:.5f}\t{OUTCOME_SE}\t{ALLELE_FREQUENCY}"
            if chromosome % 2
            else f"A\tG\t{-beta:.5f}\t{OUTCOME_SE}\t{1 - ALLELE_FREQUENCY}"
        )
        rsid = make_rsid(chromosome, position)
        rows.append(f"{chromosome}\t{position}\t{effect}\t{p:.3g}\t{rsid}\t{chromosome}_{position}_A_G")
    return rows


def compress_and_index(header, rows):
    """Return the bytes of the bgzipped table and of its tabix index, as htslib writes them."""
    import pysam

    with TemporaryDirectory() as directory:
        path = Path(directory, "table.tsv")
        path.write_text("\n".join([header, *rows, ""]))
        compressed_path = pysam.tabix_index(str(path), seq_col=0, start_col=1, end_col=1, line_skip=1)
        return Path(compressed_path).read_bytes(), Path(f"{compressed_path}.tbi").read_bytes()


@cache
def build_outcome_file():
    return compress_and_index(OUTCOME_HEADER, list_outcome_rows())
