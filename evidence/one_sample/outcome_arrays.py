"""Arrays cached with an outcome's checks. They hold participant-level data and are never exported."""

from dataclasses import dataclass

from evidence.typing import Floats, Ints, Strings


@dataclass(frozen=True)
class OutcomeArrays:
    """An array that does not apply is empty."""

    keys: Strings
    traits: Floats
    """(keys, samples), standardised, with the primary outcome first."""
    error_variance: Floats
    """One value: the variance of the primary outcome's measurement error."""
    scale_factors: Floats
    """`Trait.scale_factor` for each trait."""
    outcome: Floats
    """The primary outcome on its own scale; the event indicator if `outcome_years` is not empty."""
    outcome_years: Floats
    died: Floats
    death_years: Floats
    factors: Floats
    """(samples, latent factors), orthonormal."""
    variant_z: Floats
    """(variants, outcome groups)."""
    outcome_group: Ints
    """(proteins,), like the two z-scores below. All come from the model comparison."""
    association_z: Floats
    genetic_z: Floats
