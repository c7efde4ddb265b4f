"""Stored types for what is resolved and computed on a `public` card, beyond those of two-sample MR."""

from typing import Annotated

from pydantic import Field

from evidence.results.common import Estimate, Result
from evidence.results.public import (
    Gene,
    MatchKind,
    Metabolite,
    OpenGwasStudy,
    Provenance,
    Retrieved,
    SourceFailure,
    Trait,
)


class ResolvedNames(Result, frozen=True):
    """`disease` is None where public evidence is added to another world's card.

    `failures` lists the sources that failed without changing which entities are meant.
    """

    exposure: Annotated[Gene | Metabolite, Field(discriminator="kind")]
    exposure_match: MatchKind
    disease: Trait | None = None
    disease_match: MatchKind | None = None
    provenance: list[Provenance]
    failures: list[SourceFailure] = []

    @property
    def exposure_name(self) -> str:
        return self.exposure.symbol if isinstance(self.exposure, Gene) else self.exposure.name


class CandidateSets(Result, frozen=True):
    """The credible sets that may supply an instrument, in order of preference."""

    credible_set_ids: list[str]


class Signal(Result, frozen=True):
    """One credible set, represented by its most probable variant that the outcome study has.

    `exposure_beta` is in SD per alternate allele. `wald_ratio` is None if the outcome has no variant of the
    set. `has_reported_sign` means that the study's own beta confirms the sign of the rescaled one.
    `conflicting_study_ids` are studies of the same tissue in which the variant has the opposite effect.
    """

    credible_set_id: str
    study_id: str
    variant: str
    is_instrument: bool
    exposure_beta: float
    exposure_se: float
    has_reported_sign: bool
    conflicting_study_ids: list[str] = []
    wald_ratio: Estimate | None = None


class Signals(Result, frozen=True):
    """Strongest first. Signals of one locus may be in LD, so their Wald ratios are never pooled."""

    signals: list[Signal]


class CredibleSetColocalisation(Result, frozen=True):
    """coloc.abf of a credible set and the outcome's region, given that the exposure has a signal there.

    The exposure's causal variant is taken to be in the set. `covered_probability` is the posterior
    probability of the set's variants that the outcome study has.
    """

    h3: float
    h4: float
    h4_sceptical: float
    """PP.H4 with p12 ten times lower."""
    p12: float
    variant_count: int
    covered_probability: float
    outcome_lead: str


class Replication(Retrieved, frozen=True):
    """MR of the same instruments on a study in OpenGWAS, in that study's unit per SD of the exposure.

    `study` is None if no study has the disease's name, and `estimate` if it has no instrument.
    """

    study: OpenGwasStudy | None = None
    variant_count: int = 0
    estimate: Estimate | None = None
