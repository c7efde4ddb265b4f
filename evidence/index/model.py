"""Index types. `variant` is a row of `CohortIndex.variants`, and `molecule` a row of its table."""

from dataclasses import dataclass

import numpy as np

from evidence.index.storage import ChecksummedMatrix, concatenate_records, index_record
from evidence.typing import Bools, Floats, Ints, Strings

NO_LEAD = -1
HIT_P = 1e-5
"""The threshold of a stored hit, of an inferred lead, and of a further signal in a lead's region."""

GENOME_WIDE_P = 5e-8
"""The threshold of a signal outside the lead's region."""


@dataclass(frozen=True)
class DesignMatrix:
    """The covariates that every association is adjusted for.

    `matrix` is float64 (samples, columns) and of full rank, with the intercept first. `basis` has the same
    shape and span and orthonormal columns, so `y - basis @ (basis.T @ y)` is the residual of a complete `y`.
    `is_ancestry` and `is_centre` mark columns. `centre` is a code from 0 for each sample. `dropped` names
    the columns left out because earlier ones determine them.
    """

    names: Strings
    matrix: Floats
    basis: Floats
    is_ancestry: Bools
    is_centre: Bools
    centre: Ints
    dropped: Strings


@dataclass(frozen=True)
class PairEffects:
    """Effects of variants on molecules, in SD of the molecule per ALT allele, sorted by molecule.

    Each is a least-squares fit among the `n` samples that have the molecule, with the design refitted among
    them and missing genotypes set to the variant's mean. Untestable pairs are left out.
    """

    molecule: Ints
    variant: Ints
    beta: Floats
    se: Floats
    n: Ints

    def __len__(self) -> int:
        return len(self.molecule)

    @property
    def z(self) -> Floats:
        return self.beta / self.se

    def select_molecule(self, molecule: int) -> PairEffects:
        start, stop = np.searchsorted(self.molecule, [molecule, molecule + 1])
        return index_record(self, slice(start, stop))

    def select_variant(self, variant: int) -> PairEffects:
        return index_record(self, self.variant == variant)

    @staticmethod
    def concatenate_sorted(parts: list[PairEffects]) -> PairEffects:
        """Sorted by molecule, and otherwise in the order given."""
        no_rows, no_values = np.empty(0, np.int64), np.empty(0)
        pairs = concatenate_records([PairEffects(no_rows, no_rows, no_values, no_values, no_rows), *parts])
        return index_record(pairs, np.argsort(pairs.molecule, kind="stable"))


@dataclass(frozen=True)
class LeadVariants:
    """Each molecule's lead variant and its marginal effect, as (molecules,) arrays.

    A protein's lead is the best variant of its cis locus, and a metabolite's is its strongest anywhere.
    Without one, `variant` is NO_LEAD and the effect NaN. An inferred lead has p <= HIT_P; one that is
    `from_positions` is the best of the gene's window, however weak. `is_window_invalid` marks a protein
    whose window is empty, or has no signal while a pQTL lies just outside it.
    """

    variant: Ints
    beta: Floats
    se: Floats
    from_positions: Bools
    is_window_invalid: Bools


@dataclass(frozen=True)
class Loci:
    """Each molecule's genetic signals.

    `regional`: the marginal effect of every testable variant in the lead's region, by position.
    `cis`: the region's conditionally independent signals, lead first, with joint effects.
    `trans`: independent signals elsewhere, at most one per LD neighbourhood, in order of selection,
    with effects from a joint fit that includes the cis signals.
    """

    lead: LeadVariants
    regional: PairEffects
    cis: PairEffects
    trans: PairEffects


@dataclass(frozen=True)
class Scales:
    """(molecules,) arrays: the mean and SD on the file's scale, and how many samples have a value."""

    mean: Floats
    sd: Floats
    n: Ints


@dataclass(frozen=True)
class Molecules:
    """The usable molecules of one table; `skipped` gives the reason for each of the others, by name.

    `values` is float32 (molecules, samples), standardised, and NaN where missing. `residual_sd` is the SD
    that remains of a row once the design is fitted. `hits` holds the pairs with p <= HIT_P.
    """

    names: list[str]
    values: ChecksummedMatrix
    mean: Floats
    sd: Floats
    n: Ints
    residual_sd: Floats
    skipped: dict[str, str]
    hits: PairEffects
    loci: Loci


@dataclass(frozen=True)
class Transcripts:
    """Each protein's transcript, as (proteins,) arrays; "", 0 and NaN for a protein that has none.

    `correlation` is between the two once each is adjusted for the design, among the `n_both` samples that
    have both. `beta` and `se` are the effect of the protein's lead variant on the transcript, in SD per ALT
    allele, among the `n` who have the transcript; NaN without a lead.
    """

    name: Strings
    correlation: Floats
    n_both: Ints
    beta: Floats
    se: Floats
    n: Ints
