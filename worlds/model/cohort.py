"""Participant demographics."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from worlds import parameter_ranges
from worlds.arrays import select_top_fraction, standardise_values
from worlds.random_streams import RandomStreams
from worlds.settings import WorldSettings

COVARIATES = tuple(parameter_ranges.COVARIATE_EFFECTS)
HOME_CENTRE_ODDS = 8  # with T5, the odds ratio of a stratum attending its own centres


@dataclass(frozen=True)
class Cohort:
    """Every array has shape (samples,)."""

    ids: np.ndarray
    age: np.ndarray
    male: np.ndarray
    bmi: np.ndarray
    smoking: np.ndarray
    exercise: np.ndarray
    athlete: np.ndarray
    stratum: np.ndarray
    centre: np.ndarray

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def centre_count(self) -> int:
        return int(self.centre.max()) + 1

    @cached_property
    def z_scores(self) -> dict[str, np.ndarray]:
        """The covariates that act on proteins and on the disease, standardised."""
        return {name: standardise_values(getattr(self, name).astype(np.float32)) for name in COVARIATES}


def draw_cohort(settings: WorldSettings, streams: RandomStreams) -> Cohort:
    rng, sample_count = streams("cohort"), settings.people
    male = rng.random(sample_count) > parameter_ranges.FEMALE_FRACTION
    fitness = rng.standard_normal(sample_count)
    adiposity = standardise_values(rng.standard_normal(sample_count) - 0.15 * fitness + 0.15 * male)
    bmi_log_sd = np.sqrt(np.log1p((parameter_ranges.BMI_SD / parameter_ranges.BMI_MEAN) ** 2))
    stratum, centre = _draw_strata_and_centres(settings, streams("centres"))
    return Cohort(
        ids=np.array([f"SUBJ_{index:05d}" for index in range(sample_count)]),
        age=_draw_ages(streams("age"), sample_count),
        male=male,
        bmi=parameter_ranges.BMI_MEAN * np.exp(bmi_log_sd * adiposity - bmi_log_sd**2 / 2),
        smoking=rng.choice(3, sample_count, p=parameter_ranges.SMOKING_PROBABILITIES),
        exercise=parameter_ranges.EXERCISE_MEDIAN * np.exp(parameter_ranges.EXERCISE_LOG_SD * fitness),
        athlete=select_top_fraction(fitness, parameter_ranges.ATHLETE_FRACTION.draw(streams("athletes")))
        & settings.has_trap("T6"),
        stratum=stratum,
        centre=centre,
    )


def _draw_ages(rng: np.random.Generator, sample_count: int) -> np.ndarray:
    """Draw integer ages from the beta distribution on AGE_LIMITS with AGE_MEAN and AGE_SD."""
    low, high = parameter_ranges.AGE_LIMITS
    mean, variance = (
        (parameter_ranges.AGE_MEAN - low) / (high - low),
        (parameter_ranges.AGE_SD / (high - low)) ** 2,
    )
    weight = mean * (1 - mean) / variance - 1
    return np.rint(low + (high - low) * rng.beta(mean * weight, (1 - mean) * weight, sample_count)).astype(
        int
    )


def _draw_strata_and_centres(
    settings: WorldSettings, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    strata, centres = parameter_ranges.STRATA.draw_integer(rng), parameter_ranges.CENTRES.draw_integer(rng)
    probabilities = rng.dirichlet([12, *[4] * (strata - 1)])
    stratum = rng.choice(strata, settings.people, p=probabilities)
    sizes = rng.dirichlet([8] * centres)
    centre = np.empty(settings.people, int)
    for group in range(strata):
        home = (np.arange(centres) % strata == group) & settings.has_trap("T5")
        odds = sizes * np.where(home, HOME_CENTRE_ODDS, 1)
        centre[stratum == group] = rng.choice(centres, np.sum(stratum == group), p=odds / odds.sum())
    return stratum, centre
