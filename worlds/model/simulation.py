"""Simulates the causal model from a seed."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from worlds import parameter_ranges
from worlds.arrays import draw_correlated, select_top_fraction, standardise_values
from worlds.model.causal_design import CausalDesign, draw_design
from worlds.model.cohort import Cohort, draw_cohort
from worlds.model.diseases import PRESENTATIONS, Presentation, draw_heart_baseline
from worlds.model.genome import Genome, draw_genome
from worlds.model.proteome import FACTOR_NAMES, PLEIOTROPIC_FACTOR, LinearTerms, format_protein_name
from worlds.model.structural_equations import Equations, Hearts
from worlds.random_streams import RandomStreams
from worlds.settings import WorldSettings

MIN_RESIDUAL_VARIANCE = 0.2  # as a fraction of severity's variance
ATHLETE_HEALTH = -0.3  # SD of severity
FOLLOW_UP_YEARS, SECOND_VISIT_YEARS = 12.0, 5.0


@dataclass(frozen=True)
class MetaboliteLink:
    """The dependence of a metabolite on one protein."""

    protein: int
    correlation: float
    mediated_fraction: float
    """The fraction of the protein's effect on severity that the metabolite mediates."""


class WorldSimulation:
    """The true state of one world. Arrays have shape (samples,)."""

    def __init__(self, settings: WorldSettings) -> None:
        self.settings = settings.resolve_defaults()
        self.streams = RandomStreams(settings.seed)
        self.presentation: Presentation = PRESENTATIONS[self.settings.disease or "dcm"]
        self.cohort: Cohort = draw_cohort(self.settings, self.streams)
        self.genome: Genome = draw_genome(settings.variants, self.cohort.stratum, self.streams)
        self.design: CausalDesign = draw_design(self.settings, self.genome, self.streams)
        self.metabolite_links = self._draw_metabolite_links()
        self.causes = self._draw_causes()
        self.equations = self._build_equations()
        self.severity = self.equations.compute_severity(self.equations.levels)
        self.late_severity = self.equations.compute_late_severity(self.severity, self.equations.levels)
        self.causes["severity"] = self.severity.astype(np.float32)

    def simulate_protein(self, protein: int) -> np.ndarray:
        """A protein's true level, standardised. The members of a pair have the same one."""
        source = self.design.get_source_protein(protein)
        return self.design.proteins[source].draw_level(
            self.genome, self.causes, self.streams("level", source)
        )

    def simulate_metabolite(self, index: int) -> np.ndarray:
        """A metabolite's true level, with unit variance."""
        rng = self.streams("metabolite", index)
        if link := self.metabolite_links.get(index):
            return draw_correlated(rng, self.simulate_protein(link.protein), link.correlation)
        cause = str(rng.choice([*FACTOR_NAMES, "bmi", "age"]))
        return draw_correlated(rng, self.causes[cause], rng.uniform(-0.5, 0.5))

    def simulate_hearts(self, visit: int) -> Hearts:
        return self.equations.compute_hearts(
            self.severity if visit == 1 else self.late_severity, self.equations.levels
        )

    @cached_property
    def death_years(self) -> np.ndarray:
        """Years to death, uncensored."""
        rate = self.equations.compute_death_rate(self.severity, self.late_severity, self.equations.levels)
        return self.streams("death").exponential(1 / rate)

    @cached_property
    def imaged(self) -> np.ndarray:
        """A mask of the imaged. Selection favours low severity and age and, with T3, depends on a protein."""
        rng, decoys = self.streams("imaged"), self.design.find_scenarios("T3")
        bias = (parameter_ranges.SELECTION_ON_SEVERITY if decoys else parameter_ranges.VOLUNTEER_BIAS).draw(
            rng
        )
        propensity = -bias * self.severity - 0.05 * self.cohort.z_scores["age"]
        for decoy in decoys:
            propensity += decoy.strength * self.simulate_protein(decoy.protein)
        propensity += np.sqrt(max(1 - propensity.var(), MIN_RESIDUAL_VARIANCE)) * rng.standard_normal(
            len(propensity)
        )
        return select_top_fraction(propensity, self.settings.imaged_share or 0)

    @cached_property
    def returned(self) -> np.ndarray:
        """A mask of those who attended the five-year visit."""
        rng = self.streams("returned")
        willing = rng.random(len(self.cohort)) < parameter_ranges.RETURNING_FRACTION.draw(rng)
        return self.imaged & willing & (self.death_years > SECOND_VISIT_YEARS)

    @cached_property
    def prevalent(self) -> np.ndarray:
        """A mask of those diagnosed before the first visit."""
        rng = self.streams("prevalent")
        liability = draw_correlated(rng, self.severity, parameter_ranges.DIAGNOSIS_CORRELATION.draw(rng))
        return select_top_fraction(liability, parameter_ranges.PREVALENCE.draw(rng))

    @cached_property
    def treated(self) -> np.ndarray:
        return self.prevalent & (self.streams("treated").random(len(self.cohort)) < 0.85)

    @cached_property
    def centre_effects(self) -> np.ndarray:
        """(centres,): each centre's shift in severity. T5 and T9 cause bias only if centres differ."""
        rng, cohort = self.streams("centre effects"), self.cohort
        if not (self.settings.has_trap("T5") or self.settings.has_trap("T9")):
            return np.zeros(cohort.centre_count)
        effects = rng.standard_normal(cohort.centre_count)
        return parameter_ranges.CENTRE_EFFECT.draw(rng) * effects / effects[cohort.centre].std()

    def _draw_causes(self) -> dict[str, np.ndarray]:
        """Return the standardised covariates, latent factors and private causes."""
        latent_causes = {*FACTOR_NAMES, *self.design.severity.causes} - set(self.cohort.z_scores)
        causes = {
            name: self.streams("cause", name).standard_normal(len(self.cohort), dtype=np.float32)
            for name in sorted(latent_causes)
        }
        causes[PLEIOTROPIC_FACTOR] += LinearTerms(self.design.factor_variants).sum_genetic_terms(self.genome)
        return self.cohort.z_scores | {name: standardise_values(values) for name, values in causes.items()}

    def _draw_metabolite_links(self) -> dict[int, MetaboliteLink]:
        """Link a third of the metabolites to unpaired proteins. Up to two mediate a driver's effect."""
        rng, drivers = self.streams("followers"), self.design.drivers
        paired = {member for driver in drivers if driver.pair for member in (driver.protein, driver.twin)}
        linear = [d.protein for d in drivers if not (d.pair or d.masked) and np.isinf(d.saturation)]
        indices = rng.permutation(self.settings.metabolites)[: -(-self.settings.metabolites // 3)].tolist()
        mediated_drivers = linear[: min(int(rng.integers(1, 3)), len(indices) // 2)]
        # A driver may also have a bystander: a downstream metabolite with no effect.
        source_proteins = [*mediated_drivers, *linear[-1:]]
        source_proteins += rng.choice(
            sorted(set(range(self.settings.proteins)) - paired), len(indices)
        ).tolist()
        return {
            index: MetaboliteLink(
                source_proteins[rank],
                parameter_ranges.METABOLITE_CORRELATION.draw_signed(rng),
                parameter_ranges.MEDIATED_FRACTION.draw(rng) if rank < len(mediated_drivers) else 0.0,
            )
            for rank, index in enumerate(indices)
        }

    def _compute_background_severity(self) -> np.ndarray:
        """Return the terms of severity that clamping a protein does not change."""
        rest = self.design.severity.sum_terms(self.genome, self.causes).astype(float)
        rest += self.centre_effects[self.cohort.centre] + ATHLETE_HEALTH * self.cohort.athlete
        weights = {driver.protein: driver.weight for driver in self.design.drivers}
        for index, link in self.metabolite_links.items():
            if link.mediated_fraction:
                # The driver's weight already includes the protein's component of the metabolite.
                residual = self.simulate_metabolite(index) - link.correlation * self.simulate_protein(
                    link.protein
                )
                rest += link.mediated_fraction * weights[link.protein] / link.correlation * residual
        return rest

    def _build_equations(self) -> Equations:
        rng, scores = self.streams("equations"), self.cohort.z_scores
        drivers, surrogates = self.design.drivers, self.design.find_scenarios("T8")
        causal_proteins = [driver.protein for driver in drivers] + [
            surrogate.protein for surrogate in surrogates
        ]

        def pad_surrogates(values: list[float]) -> np.ndarray:
            return np.array(values + [0.0] * len(surrogates))

        shape_effects = np.array([0.0] * len(drivers) + [surrogate.strength for surrogate in surrogates])
        synergy = np.zeros((len(causal_proteins), len(causal_proteins)))
        if self.design.synergy:
            synergy[len(drivers) - 2, len(drivers) - 1] = self.design.synergy
        frailty = 0.7 * scores["age"] + 0.22 * scores["male"] + 0.28 * scores["smoking"]
        raw = Equations(
            proteins=np.array([format_protein_name(protein) for protein in causal_proteins], dtype=str),
            levels=np.array([self.simulate_protein(protein) for protein in causal_proteins]).reshape(
                -1, len(self.cohort)
            ),
            weights=pad_surrogates([driver.weight for driver in drivers]),
            late_weights=pad_surrogates([driver.late_weight for driver in drivers]),
            curvature=pad_surrogates([1 / driver.saturation for driver in drivers]),
            synergy=synergy,
            shape_effects=shape_effects,
            tissue_effects=shape_effects * any(surrogate.route == "whole_scan" for surrogate in surrogates),
            harms=-np.sign(shape_effects) * parameter_ranges.SURROGATE_HARM.draw(rng),
            rest=self._compute_background_severity(),
            heart_baseline=draw_heart_baseline(self.cohort, self.streams),
            heart_slopes=np.array(self.presentation.slopes) * parameter_ranges.REMODELLING.draw(rng),
            log_death_rate=np.log(parameter_ranges.DEATH_RATE.draw(rng)) + frailty,
            severity_log_hazard=np.array(parameter_ranges.SEVERITY_LOG_HAZARD.draw(rng)),
        )
        return _standardise_severity(raw, self.streams("severity noise"))


def _standardise_severity(raw: Equations, rng: np.random.Generator) -> Equations:
    """Add residual noise, then rescale every term so that severity has mean 0 and SD 1."""
    signal = raw.compute_severity(raw.levels)
    noise = np.sqrt(max(1 - signal.var(), MIN_RESIDUAL_VARIANCE)) * rng.standard_normal(len(signal))
    mean, sd = (signal + noise).mean(), (signal + noise).std()
    return replace(
        raw, rest=(raw.rest + noise - mean) / sd, weights=raw.weights / sd, synergy=raw.synergy / sd
    )
