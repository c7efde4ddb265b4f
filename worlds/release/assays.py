"""The measurement model: noise, batch, treatment, units and missingness, applied in that order."""

import numpy as np

from worlds import parameter_ranges
from worlds.arrays import draw_correlated, standardise_values
from worlds.model.simulation import WorldSimulation

MISSING_TRANSCRIPTS, MISSING_METABOLITES = 0.03, 0.02
METABOLITE_RELIABILITY = 0.95
RAW_MEAN = 4.0  # an assay's mean in SD, which a change of unit also scales


class Assays:
    """Measured columns: float32, (samples,), standardised, NaN where missing.

    Assay parameters are seeded by the source protein and errors by the protein itself, so the members of a
    pair are equally noisy.
    """

    def __init__(self, simulation: WorldSimulation) -> None:
        self.simulation, self.streams = simulation, simulation.streams
        rng = self.streams("assays")
        self.batch_sd = (
            parameter_ranges.BATCH_SD
            if simulation.settings.has_trap("T5")
            else parameter_ranges.BASELINE_BATCH_SD
        ).draw(rng)
        self.treated_fraction = parameter_ranges.TREATED_PROTEINS.draw(rng)
        self.treated = np.flatnonzero(simulation.treated)
        odds = np.exp(parameter_ranges.MISSING_LOG_ODDS.draw(rng) * simulation.severity)
        self.missing_odds = (odds / odds.mean()).astype(np.float32)
        self.unit_ratios = {decoy.protein: decoy.strength for decoy in simulation.design.find_scenarios("T9")}

    def measure_protein(self, index: int, level: np.ndarray, visit: int = 1) -> np.ndarray:
        cohort = self.simulation.cohort
        assay_rng = self.streams("assay", self.simulation.design.get_source_protein(index))
        error_rng = self.streams("assay errors", visit, index)
        values = draw_correlated(
            error_rng, level, np.sqrt(1 - parameter_ranges.ASSAY_NOISE_VARIANCE.draw(assay_rng))
        )
        values += (
            assay_rng.normal(0, self.batch_sd, cohort.centre_count).astype(np.float32).take(cohort.centre)
        )
        if assay_rng.random() < self.treated_fraction:
            values[self.treated] += parameter_ranges.TREATMENT_SHIFT.draw_signed(assay_rng)
        if index in self.unit_ratios:
            effects = self.simulation.centre_effects
            other_unit = (effects > np.median(effects))[cohort.centre]
            values[other_unit] = (values[other_unit] + RAW_MEAN) * self.unit_ratios[index] - RAW_MEAN
        return _add_missingness(
            error_rng, values, parameter_ranges.MISSING_ASSAYS.draw(assay_rng) * self.missing_odds
        )

    def measure_late_protein(self, index: int, level: np.ndarray) -> np.ndarray:
        """Measure at year five: the genetic term is fixed, the residual drifts, and T2 tracks severity."""
        simulation = self.simulation
        source = simulation.design.get_source_protein(index)
        protein, rng = simulation.design.proteins[source], self.streams("drift", source)
        genetic, reaction = protein.sum_genetic_terms(simulation.genome), protein.causes.get("severity", 0.0)
        residual = level - genetic - reaction * simulation.causes["severity"]
        late = residual.std() * draw_correlated(
            rng, standardise_values(residual), parameter_ranges.RETEST_CORRELATION.draw(rng)
        )
        late += genetic + reaction * simulation.late_severity.astype(np.float32)
        return self.measure_protein(index, late, visit=2)

    def measure_transcript(self, index: int, level: np.ndarray) -> np.ndarray:
        r = parameter_ranges.TRANSCRIPT_CORRELATION.draw(
            self.streams("transcript", self.simulation.design.get_source_protein(index))
        )
        error_rng = self.streams("transcript errors", index)
        return _add_missingness(error_rng, draw_correlated(error_rng, level, r), MISSING_TRANSCRIPTS)

    def measure_metabolite(self, index: int) -> np.ndarray:
        error_rng = self.streams("metabolite errors", index)
        values = draw_correlated(
            error_rng, self.simulation.simulate_metabolite(index), METABOLITE_RELIABILITY
        )
        return _add_missingness(error_rng, values, MISSING_METABOLITES)


def _add_missingness(
    rng: np.random.Generator, values: np.ndarray, probability: float | np.ndarray
) -> np.ndarray:
    values = standardise_values(values)
    values[rng.random(len(values), dtype=np.float32) < probability] = np.nan
    return values
