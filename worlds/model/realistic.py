"""The realistic regime: a binary disease with small protein effects, and no imaging or lab.

Loci have several cis signals in haplotype LD, some have a linked disease variant, most proteins are
confounded, and some participants are siblings. Effects on the disease are in log odds.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import BaseModel, Field
from scipy import special

from worlds.arrays import standardise_values
from worlds.parameter_ranges import UniformRange
from worlds.random_streams import RandomStreams

LOCUS_VARIANT_COUNT = 20
HAPLOTYPE_COUNT = 400
ALLELE_FREQUENCY = UniformRange(0.03, 0.5, log=True)
PROXY_PROBABILITY = 0.35  # that a variant is a near copy of an earlier one at its locus
RECOMBINATION_FRACTION = 0.04  # of haplotypes, between adjacent variants
CIS_R2 = UniformRange(0.02, 0.35, log=True)
MEAN_SECONDARY_SIGNALS = 2.0
SIGNAL_SIZE = UniformRange(0.25, 0.8)  # of a secondary signal, relative to the first
ODDS_RATIO = UniformRange(1.08, 1.32, log=True)  # per SD of protein
LINKED_R2 = UniformRange(0.1, 0.8)
LINKED_EFFECT = UniformRange(0.04, 0.1)  # per SD of genotype
FACTOR_COUNT, FACTOR_LOADING_SD, FACTOR_EFFECT_SD = 6, 0.15, 0.2
PRIVATE_LOADING, PRIVATE_EFFECT_SD = 0.5, 0.1
REVERSE_EFFECT = UniformRange(0.05, 0.25)  # SD of protein per SD of log odds
ASSAY_NOISE_SD = 0.3
AGE_EFFECT, FAMILY_EFFECT = 0.4, 0.4
BASELINE_LOG_ODDS = -2.7  # a prevalence of about 10%
CAUSAL_FRACTION, PLEIOTROPIC_FRACTION, REVERSE_FRACTION = 0.06, 0.02, 0.05
LINKED_FRACTION, PRIVATELY_CONFOUNDED_FRACTION = 0.1, 0.6  # both independent of a protein's role
SIBLING_FRACTION = 0.1

Role = Literal["causal", "pleiotropic", "reverse", "null"]


class RealisticSettings(BaseModel, frozen=True, extra="forbid"):
    """All inputs that determine a realistic world. It is built in memory, which sets the upper limits."""

    seed: int
    people: int = Field(default=50_000, ge=1_000, le=200_000)
    proteins: int = Field(default=120, ge=16, le=1_000)


class ProteinTruth(BaseModel, frozen=True):
    """`log_odds_ratio` is per SD of the true level, and 0 unless `role` is `causal`."""

    role: Role
    log_odds_ratio: float
    cis_r2: float
    signal_count: int
    has_linked_variant: bool


@dataclass(frozen=True)
class RealisticCohort:
    """`calls` is int8 (proteins, locus variants, samples), and `assays` is float32 (proteins, samples)."""

    calls: np.ndarray
    assays: np.ndarray
    age: np.ndarray
    is_case: np.ndarray
    truth: list[ProteinTruth]


def simulate_cohort(settings: RealisticSettings) -> RealisticCohort:
    streams, sample_count = RandomStreams(settings.seed), settings.people
    rng = streams("realistic", "cohort")
    pair_count = int(SIBLING_FRACTION * sample_count / 2)
    age = rng.uniform(40, 70, sample_count)
    family = rng.standard_normal(sample_count)
    family[pair_count : 2 * pair_count] = family[:pair_count]
    factors = np.vstack([rng.standard_normal((FACTOR_COUNT - 2, sample_count)), family, (age - 55) / 8.66])
    factor_effects = np.append(rng.normal(0, FACTOR_EFFECT_SD, FACTOR_COUNT - 2), [FAMILY_EFFECT, AGE_EFFECT])
    log_odds = factor_effects @ factors
    calls = np.empty((settings.proteins, LOCUS_VARIANT_COUNT, sample_count), np.int8)
    levels, truth = np.empty((settings.proteins, sample_count), np.float32), []
    for protein, role in enumerate(_draw_roles(rng, settings.proteins)):
        locus_rng = streams("realistic", "locus", protein)
        pool = _draw_haplotype_pool(locus_rng)
        calls[protein] = _draw_calls(locus_rng, pool, sample_count, pair_count)
        levels[protein], risk, protein_truth = _draw_protein(locus_rng, role, pool, calls[protein], factors)
        log_odds += risk
        truth.append(protein_truth)
    for level, protein_truth in zip(levels, truth, strict=True):
        if protein_truth.role == "reverse":
            level += REVERSE_EFFECT.draw_signed(rng) * standardise_values(log_odds)
    levels += ASSAY_NOISE_SD * rng.standard_normal(levels.shape, np.float32)
    is_case = rng.random(sample_count) < special.expit(BASELINE_LOG_ODDS + log_odds)
    return RealisticCohort(calls, levels, age, is_case, truth)


def _draw_roles(rng: np.random.Generator, protein_count: int) -> list[Role]:
    roles: list[Role] = ["causal", "pleiotropic", "reverse", "null"]
    fractions = [CAUSAL_FRACTION, PLEIOTROPIC_FRACTION, REVERSE_FRACTION]
    return [roles[index] for index in rng.choice(4, protein_count, p=[*fractions, 1 - sum(fractions)])]


def _draw_haplotype_pool(rng: np.random.Generator) -> np.ndarray:
    """Return int8 (variants, haplotypes). An allele marks a run in an order that recombination permutes."""
    order, pool = np.arange(HAPLOTYPE_COUNT), np.zeros((LOCUS_VARIANT_COUNT, HAPLOTYPE_COUNT), np.int8)
    for variant, alleles in enumerate(pool):
        moved = rng.choice(HAPLOTYPE_COUNT, int(RECOMBINATION_FRACTION * HAPLOTYPE_COUNT), replace=False)
        order[moved] = order[rng.permutation(moved)]
        if variant and rng.random() < PROXY_PROBABILITY:
            alleles[:] = pool[rng.integers(variant)]
            alleles[moved[: rng.integers(1, len(moved))]] ^= 1
        else:
            carrier_count = int(ALLELE_FREQUENCY.draw(rng) * HAPLOTYPE_COUNT)
            alleles[np.roll(order, rng.integers(HAPLOTYPE_COUNT))[:carrier_count]] = 1
    return pool


def _draw_calls(rng: np.random.Generator, pool: np.ndarray, sample_count: int, pair_count: int) -> np.ndarray:
    """Sample `index` and `index + pair_count` are siblings, for each `index` under `pair_count`."""
    haplotypes = rng.integers(HAPLOTYPE_COUNT, size=(2, sample_count))
    is_shared = rng.random((2, pair_count)) < 0.5
    np.copyto(haplotypes[:, pair_count : 2 * pair_count], haplotypes[:, :pair_count], where=is_shared)
    return pool.take(haplotypes[0], axis=1) + pool.take(haplotypes[1], axis=1)


def _draw_protein(
    rng: np.random.Generator, role: Role, pool: np.ndarray, calls: np.ndarray, factors: np.ndarray
) -> tuple[np.ndarray, np.ndarray, ProteinTruth]:
    """Return the standardised level, the log odds that the protein and its locus add, and the truth."""
    sample_count, cis_r2 = calls.shape[1], CIS_R2.draw(rng)
    signals = rng.permutation(LOCUS_VARIANT_COUNT)[: 1 + rng.poisson(MEAN_SECONDARY_SIGNALS)]
    weights = np.array([1.0, *(SIGNAL_SIZE.draw_signed(rng) for _ in signals[1:])])
    dosages = np.array([standardise_values(calls[signal].astype(float)) for signal in signals])
    private = rng.standard_normal(sample_count)
    environment = rng.normal(0, FACTOR_LOADING_SD, FACTOR_COUNT) @ factors + PRIVATE_LOADING * private
    environment += 0.7 * rng.standard_normal(sample_count)
    level = cis_r2**0.5 * standardise_values(weights @ dosages)
    level += (1 - cis_r2) ** 0.5 * standardise_values(environment)
    effect = float(np.log(ODDS_RATIO.draw(rng)) * rng.choice([-1, 1]))
    private_effect = rng.normal(0, PRIVATE_EFFECT_SD) * (rng.random() < PRIVATELY_CONFOUNDED_FRACTION)
    risk = np.asarray(private * private_effect)
    if role == "causal":
        risk += effect * level
    if role == "pleiotropic":
        risk += effect * cis_r2**0.5 * dosages[0]
    r2 = np.corrcoef(pool)[signals[0]] ** 2
    linked = np.flatnonzero((r2 >= LINKED_R2.low) & (r2 <= LINKED_R2.high))
    if has_linked_variant := bool(len(linked) and rng.random() < LINKED_FRACTION):
        risk += LINKED_EFFECT.draw_signed(rng) * standardise_values(calls[rng.choice(linked)].astype(float))
    truth = ProteinTruth(
        role=role,
        log_odds_ratio=effect if role == "causal" else 0,
        cis_r2=cis_r2,
        signal_count=len(signals),
        has_linked_variant=has_linked_variant,
    )
    return level, risk, truth
