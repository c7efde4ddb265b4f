"""Selects the causal proteins and adds bias scenarios to the protein and severity equations."""

from dataclasses import dataclass, field

import numpy as np

from worlds import parameter_ranges
from worlds.model.genome import Genome
from worlds.model.proteome import (
    BROAD_FACTORS,
    CONFOUNDING_FACTOR,
    PLEIOTROPIC_FACTOR,
    LinearTerms,
    Protein,
    draw_proteins,
)
from worlds.random_streams import RandomStreams
from worlds.settings import PAIR_TRAPS, PairKind, Trap, WorldSettings

SINGLE_PROTEIN_TRAPS: tuple[Trap, ...] = ("T1", "T2", "T3", "T7", "T8", "T9")
MIN_PROTEINS_FOR_REPEATS = 60  # with fewer proteins, each scenario occurs once
MEASURED_CONFOUNDERS = ("age", "bmi", "smoking")  # the covariates that may confound a decoy
MASKING_LOADING = 0.65
MIN_LINKAGE = 0.7  # |r| between a pleiotropic protein's cis variant and the linked causal variant


@dataclass
class DriverPlan:
    protein: int
    weight: float
    late_weight: float
    pair: PairKind | None = None
    twin: int | None = None
    saturation: float = np.inf
    masked: bool = False


@dataclass(frozen=True)
class BiasScenario:
    protein: int
    trap: Trap
    route: str
    strength: float


@dataclass
class CausalDesign:
    proteins: list[Protein]
    drivers: list[DriverPlan]
    severity: LinearTerms
    """The terms of severity other than the drivers."""
    scenarios: list[BiasScenario] = field(default_factory=list)
    synergy: float = 0.0
    """The interaction effect of the last two drivers."""
    factor_variants: dict[int, float] = field(default_factory=dict)
    """Effects on the pleiotropic factor."""

    def find_scenarios(self, trap: Trap) -> list[BiasScenario]:
        return [scenario for scenario in self.scenarios if scenario.trap == trap]

    def get_source_protein(self, protein: int) -> int:
        """Return the index of the protein whose true level `protein` shares: itself, unless it is a twin."""
        return next((driver.protein for driver in self.drivers if driver.twin == protein), protein)

    def add_confounder(self, protein: int, loading: float, effect: float) -> None:
        """Add a latent cause of only `protein` and severity."""
        cause = _format_private_cause(protein)
        self.proteins[protein].causes[cause] = loading
        self.severity.causes[cause] = effect


def _format_private_cause(protein: int) -> str:
    return f"private cause {protein}"


def draw_design(settings: WorldSettings, genome: Genome, streams: RandomStreams) -> CausalDesign:
    protein_indices = streams("labels").permutation(settings.proteins).tolist()
    drivers = _draw_drivers(settings, streams("drivers"), protein_indices)
    assignments = [
        (protein_indices.pop(), trap)
        for trap in SINGLE_PROTEIN_TRAPS
        for _ in range(_draw_scenario_count(settings, streams, trap))
    ]
    planted_proteins = [driver.protein for driver in drivers] + [protein for protein, _ in assignments]
    proteins = draw_proteins(settings, genome, streams, planted_proteins)
    used_blocks = {int(genome.block[proteins[protein].cis]) for protein in planted_proteins}
    design = CausalDesign(proteins, drivers, _draw_background(genome, streams("background"), used_blocks))
    for driver in drivers:
        if driver.twin is not None:
            proteins[driver.twin] = proteins[driver.protein]
    if settings.tier == "rough":
        _add_broad_confounders(design, streams("broad confounders"))
    for protein, trap in assignments:
        route, strength = _SCENARIO_BUILDERS[trap](design, protein, genome, streams("plant", trap, protein))
        design.scenarios.append(BiasScenario(protein, trap, route, strength))
    if settings.tier == "hard":
        _apply_hard_tier(design, genome, streams("hard"))
    if settings.tier == "rough":
        _apply_rough_tier(design, streams("rough"))
    return design


def _draw_scenario_count(settings: WorldSettings, streams: RandomStreams, trap: Trap) -> int:
    if (
        settings.has_trap(trap)
        and trap in parameter_ranges.DECOYS_PER_TRAP
        and settings.proteins >= MIN_PROTEINS_FOR_REPEATS
    ):
        return parameter_ranges.DECOYS_PER_TRAP[trap].draw_integer(streams("copies", trap))
    return int(settings.has_trap(trap))


def _draw_drivers(
    settings: WorldSettings, rng: np.random.Generator, protein_indices: list[int]
) -> list[DriverPlan]:
    """Draw the drivers, paired ones first, popping their indices from `protein_indices`."""
    weights = np.array(
        [parameter_ranges.DRIVER_WEIGHT.draw_signed(rng) for _ in range(settings.drivers or 0)]
    )
    weights /= max(1, np.sqrt(np.sum(weights**2) / parameter_ranges.MAX_DRIVER_VARIANCE))
    drivers = [
        DriverPlan(protein_indices.pop(), w, w * parameter_ranges.LATE_WEIGHT_RATIO.draw(rng))
        for w in weights.tolist()
    ]
    for driver, kind in zip(drivers, filter(settings.has_trap, PAIR_TRAPS), strict=False):
        driver.pair, driver.twin = kind, protein_indices.pop()
        if kind == "A9":
            driver.weight, driver.late_weight = 0.0, parameter_ranges.DELAYED_WEIGHT.draw_signed(rng)
    return drivers


def _draw_background(genome: Genome, rng: np.random.Generator, used_blocks: set[int]) -> LinearTerms:
    """The covariates' effects on severity, and a few loci that act through no measured protein."""
    causes = {
        name: effect_range.draw(rng) for name, effect_range in parameter_ranges.COVARIATE_EFFECTS.items()
    }
    unused_blocks = [block for block in range(genome.block_count) if block not in used_blocks]
    blocks = rng.permutation(unused_blocks)[: parameter_ranges.DIRECT_LOCI.draw_integer(rng)].tolist()
    return LinearTerms(
        {
            int(rng.choice(genome.get_common_variants(b))): parameter_ranges.DIRECT_EFFECT.draw_signed(rng)
            for b in blocks
        },
        causes,
    )


def _add_confounding(
    design: CausalDesign, protein: int, _: Genome, rng: np.random.Generator
) -> tuple[str, float]:
    loading, effect = (
        parameter_ranges.CONFOUNDER_LOADING.draw(rng),
        parameter_ranges.CONFOUNDER_EFFECT.draw(rng),
    )
    route = str(rng.choice(["covariate", "shared_factor", "private_cause"]))
    measured = [
        name
        for name in MEASURED_CONFOUNDERS
        if _compute_total_effect(design, name) >= parameter_ranges.CONFOUNDER_EFFECT.low
    ]
    if route == "covariate" and measured:
        route = cause = str(rng.choice(measured))
        effect = _compute_total_effect(design, cause)
    elif route == "shared_factor":
        cause = CONFOUNDING_FACTOR
        effect = design.severity.causes.setdefault(cause, effect)
    else:
        route, cause = "private_cause", _format_private_cause(protein)
        design.severity.causes[cause] = effect
    loading = _get_association_sign(design, protein) * max(loading, parameter_ranges.MIN_CONFOUNDING / effect)
    design.proteins[protein].causes[cause] = loading
    return route, loading


def _add_reverse_causation(
    design: CausalDesign, protein: int, _: Genome, rng: np.random.Generator
) -> tuple[str, float]:
    effect = _get_association_sign(design, protein) * parameter_ranges.REVERSE_EFFECT.draw(rng)
    design.proteins[protein].causes["severity"] = effect
    return "severity", effect


def _add_selection_bias(
    design: CausalDesign, protein: int, _: Genome, rng: np.random.Generator
) -> tuple[str, float]:
    return "imaging", _get_association_sign(design, protein) * parameter_ranges.SELECTION_ON_PROTEIN.draw(rng)


def _add_pleiotropy(
    design: CausalDesign, protein: int, genome: Genome, rng: np.random.Generator
) -> tuple[str, float]:
    cis, effect = design.proteins[protein].cis, parameter_ranges.PLEIOTROPIC_EFFECT.draw_signed(rng)
    route = str(rng.choice(["direct", "linked_variant", "hidden_trait"]))
    if route == "hidden_trait":
        trait_effect = design.severity.causes.setdefault(
            PLEIOTROPIC_FACTOR, parameter_ranges.CONFOUNDER_EFFECT.high
        )
        design.factor_variants[cis] = effect / trait_effect
        return route, effect
    if route == "linked_variant":
        for neighbour in rng.permutation(genome.get_common_variants(genome.block[cis])).tolist():
            linkage = genome.compute_linkage(cis, neighbour)
            if neighbour != cis and abs(linkage) >= MIN_LINKAGE:
                design.severity.variants[neighbour] = effect / linkage
                return route, effect
    design.severity.variants[cis] = effect
    return "direct", effect


def _add_surrogate(
    _design: CausalDesign, _protein: int, _: Genome, rng: np.random.Generator
) -> tuple[str, float]:
    return str(rng.choice(["shape", "whole_scan"])), parameter_ranges.SURROGATE_EFFECT.draw_signed(rng)


def _add_mixed_units(
    _design: CausalDesign, _protein: int, _: Genome, rng: np.random.Generator
) -> tuple[str, float]:
    return "units", parameter_ranges.UNIT_RATIO.draw(rng)


# Each builder mutates the design as needed and returns (route, strength).
_SCENARIO_BUILDERS = {
    "T1": _add_confounding,
    "T2": _add_reverse_causation,
    "T3": _add_selection_bias,
    "T7": _add_pleiotropy,
    "T8": _add_surrogate,
    "T9": _add_mixed_units,
}


def _apply_hard_tier(design: CausalDesign, genome: Genome, rng: np.random.Generator) -> None:
    """Add saturation, synergy and a polygenic background. `draw_proteins` adds the weak instruments."""
    early = [driver for driver in design.drivers if driver.weight]
    for driver in early[rng.integers(2) :: 2]:
        driver.saturation = parameter_ranges.SATURATION_LEVEL.draw(rng)
    if len(design.drivers) > 1 and all(driver.weight for driver in design.drivers[-2:]):
        design.synergy = parameter_ranges.SYNERGY.draw_signed(rng)
    polygenic_sd = parameter_ranges.POLYGENIC_SD.draw(rng)
    for block in range(genome.block_count):
        design.severity.variants.setdefault(
            int(rng.choice(genome.get_common_variants(block))), rng.normal(0, polygenic_sd)
        )


def _add_broad_confounders(design: CausalDesign, rng: np.random.Generator) -> None:
    for factor in BROAD_FACTORS[: parameter_ranges.BROAD_CONFOUNDERS.draw_integer(rng)]:
        design.severity.causes[factor] = parameter_ranges.CONFOUNDER_EFFECT.draw_signed(rng)


def _apply_rough_tier(design: CausalDesign, rng: np.random.Generator) -> None:
    """Mask one driver's association, and confound one pleiotropic protein."""
    if unpaired := [driver for driver in design.drivers if not driver.pair]:
        masked = min(unpaired, key=lambda driver: abs(driver.weight))
        masked.masked = True
        association = masked.weight + _compute_confounded_covariance(design, masked.protein)
        design.add_confounder(masked.protein, MASKING_LOADING, -association / MASKING_LOADING)
    for decoy in design.find_scenarios("T7")[:1]:
        protein = design.proteins[decoy.protein]
        mr_sign = float(np.sign(decoy.strength * protein.variants[protein.cis]))
        loading, effect = (
            parameter_ranges.CONFOUNDER_LOADING.draw(rng),
            parameter_ranges.CONFOUNDER_EFFECT.draw(rng),
        )
        design.add_confounder(decoy.protein, mr_sign * loading, effect)


def _get_association_sign(design: CausalDesign, protein: int) -> int:
    """Return the sign of the background association. A scenario must match it, or the two could cancel."""
    return 1 if _compute_confounded_covariance(design, protein) >= 0 else -1


def _compute_confounded_covariance(design: CausalDesign, protein: int) -> float:
    """Return the covariance of `protein` with severity that is due to factors and covariates."""
    causes = design.proteins[protein].causes
    return sum(
        loading * _compute_total_effect(design, cause, excluded_protein=protein)
        for cause, loading in causes.items()
    )


def _compute_total_effect(design: CausalDesign, cause: str, excluded_protein: int | None = None) -> float:
    """A factor's or covariate's effect on severity, directly and through the drivers."""
    drivers = (driver for driver in design.drivers if driver.protein != excluded_protein)
    indirect_effect = sum(
        driver.weight * design.proteins[driver.protein].causes.get(cause, 0) for driver in drivers
    )
    return design.severity.causes.get(cause, 0) + indirect_effect
