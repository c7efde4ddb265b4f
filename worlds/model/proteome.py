"""The equations of true protein levels. Planted proteins are drawn like all others."""

from dataclasses import dataclass, field

import numpy as np

from worlds import parameter_ranges
from worlds.arrays import standardise_values
from worlds.model.cohort import COVARIATES
from worlds.model.genome import Genome
from worlds.random_streams import RandomStreams
from worlds.settings import WorldSettings

FACTOR_NAMES = tuple(f"factor {number}" for number in range(parameter_ranges.FACTORS))
# Bias scenarios act through the last two factors, which load weakly on other proteins.
*BROAD_FACTORS, PLEIOTROPIC_FACTOR, CONFOUNDING_FACTOR = FACTOR_NAMES
MINOR_FACTOR_SCALE = 0.35
MAX_SIGNAL_LINKAGE = 0.4  # |r| between two cis signals; above it they would act as one
MIN_RESIDUAL_VARIANCE = 0.12  # as a fraction of a level's variance


def format_protein_name(index: int) -> str:
    return f"PROT_{index:04d}"


@dataclass
class LinearTerms:
    """The terms of one linear equation, each an effect per SD."""

    variants: dict[int, float] = field(default_factory=dict)
    causes: dict[str, float] = field(default_factory=dict)

    def sum_genetic_terms(self, genome: Genome) -> np.ndarray:
        total = np.zeros(genome.haplotype_indices.shape[-1], np.float32)
        for variant, effect in self.variants.items():
            total += effect * genome.standardise_dosage(variant)
        return total

    def sum_terms(self, genome: Genome, causes: dict[str, np.ndarray]) -> np.ndarray:
        total = self.sum_genetic_terms(genome)
        for name, effect in self.causes.items():
            total += effect * causes[name]
        return total


@dataclass
class Protein(LinearTerms):
    cis: int = 0

    def draw_level(
        self, genome: Genome, causes: dict[str, np.ndarray], rng: np.random.Generator
    ) -> np.ndarray:
        """The true level, standardised; float32, (samples,)."""
        level = self.sum_terms(genome, causes)
        residual_sd = max(1 - float(level.var()), MIN_RESIDUAL_VARIANCE) ** 0.5
        level += residual_sd * rng.standard_normal(len(level), dtype=np.float32)
        return standardise_values(level)


def draw_proteins(
    settings: WorldSettings, genome: Genome, streams: RandomStreams, planted_proteins: list[int]
) -> list[Protein]:
    """Draw every protein's equation. No two of `planted_proteins` share an LD block."""
    rng, count = streams("proteome"), settings.proteins
    blocks = rng.integers(genome.block_count, size=count)
    blocks[planted_proteins] = rng.choice(genome.block_count, len(planted_proteins), replace=False)
    cis_r2 = (
        parameter_ranges.STRONG_CIS_R2 if settings.strong_instruments else parameter_ranges.CIS_R2
    ).draw_array(rng, count)
    weak = (rng.random(count) < parameter_ranges.WEAK_PROTEINS.draw(rng)) & (settings.tier == "hard")
    cis_r2 = np.where(weak, parameter_ranges.WEAK_CIS_R2.draw_array(rng, count), cis_r2)
    second_rate, trans_rate = (
        parameter_ranges.SECOND_SIGNAL_PROTEINS.draw(rng),
        parameter_ranges.TRANS_PROTEINS.draw(rng),
    )
    loadings = _draw_loadings(streams("loadings"), count)

    proteins = []
    for index, block in enumerate(blocks.tolist()):
        protein_rng = streams("architecture", index)
        cis, *others = protein_rng.permutation(genome.get_common_variants(block)).tolist()
        effect = float(np.sqrt(cis_r2[index]) * protein_rng.choice([-1, 1]))
        variants = {cis: effect}
        if protein_rng.random() < second_rate:
            distinct = (
                other for other in others if abs(genome.compute_linkage(cis, other)) < MAX_SIGNAL_LINKAGE
            )
            if (second := next(distinct, None)) is not None:
                variants[second] = effect * parameter_ranges.SECOND_SIGNAL_SIZE.draw_signed(protein_rng)
        if protein_rng.random() < trans_rate:
            trans_block = (block + int(protein_rng.integers(1, genome.block_count))) % genome.block_count
            variants[int(protein_rng.choice(genome.get_common_variants(trans_block)))] = (
                effect * parameter_ranges.TRANS_SIZE.draw_signed(protein_rng)
            )
        causes = zip((*FACTOR_NAMES, *COVARIATES), loadings[index].tolist(), strict=True)
        proteins.append(Protein(variants, {name: value for name, value in causes if value}, cis))
    return proteins


def _draw_loadings(rng: np.random.Generator, count: int) -> np.ndarray:
    """Return (proteins, factors + covariates): sparse factor loadings, and small covariate loadings."""
    factors = rng.normal(0, parameter_ranges.FACTOR_LOADING_SD.draw(rng), (count, parameter_ranges.FACTORS))
    factors *= rng.random(factors.shape) < parameter_ranges.FACTOR_DENSITY.draw(rng)
    factors[:, len(BROAD_FACTORS) :] *= MINOR_FACTOR_SCALE
    factors /= np.maximum(1, np.linalg.norm(factors, axis=1, keepdims=True) / 0.65)  # at most 42% of variance
    covariates = rng.normal(0, parameter_ranges.COVARIATE_LOADING_SD.draw(rng), (count, len(COVARIATES)))
    return np.hstack([factors, covariates])
