"""One molecule's arrays, read from the index once and shared by the tools of a card."""

from functools import cached_property

import numpy as np

from evidence.errors import InputError
from evidence.index.model import NO_LEAD, PairEffects
from evidence.index.store import ScannedKind
from evidence.one_sample.models.dosages import read_normalised_dosages
from evidence.one_sample.models.traits import MIN_SAMPLE_COUNT
from evidence.one_sample.store import Analysis
from evidence.results import Estimate
from evidence.stats import estimate
from evidence.typing import Bools, Floats


class ExposureData:
    """The lazily loaded arrays of molecule `name`. `row` is its index among molecules of its `kind`."""

    def __init__(self, analysis: Analysis, kind: ScannedKind, name: str) -> None:
        self.analysis, self.index, self.arrays = analysis, analysis.index, analysis.arrays
        if (molecules := self.index.get_molecules(kind)) is None:
            raise InputError(f"This cohort has no {kind}s.")
        self.kind, self.name, self.molecules = kind, name, molecules
        self.row = molecules.names.index(name)
        self.lead = int(molecules.loci.lead.variant[self.row])
        self.has_instrument = self.lead != NO_LEAD

    @cached_property
    def values(self) -> Floats:
        return self.molecules.values[self.row].astype(float)

    @cached_property
    def signals(self) -> PairEffects:
        """The instruments: a protein's cis signals, or all signals of a metabolite, which has no gene."""
        loci = self.molecules.loci
        return PairEffects.concatenate_sorted(
            [
                loci.cis.select_molecule(self.row),
                *([loci.trans.select_molecule(self.row)] if self.kind == "metabolite" else []),
            ]
        )

    @cached_property
    def dosages(self) -> Floats:
        """(samples, signals)."""
        return self.index.read_dosages(self.signals.variant).T.astype(float)

    @cached_property
    def region(self) -> PairEffects:
        return self.molecules.loci.regional.select_molecule(self.row)

    @cached_property
    def region_dosages(self) -> Floats:
        return read_normalised_dosages(self.index, self.region.variant)

    @cached_property
    def is_complete(self) -> Bools:
        """Marks the samples that have both the molecule and the primary outcome."""
        is_complete = np.isfinite(self.values) & np.isfinite(self.arrays.traits[0])
        if is_complete.sum() < MIN_SAMPLE_COUNT:
            raise InputError(
                f"Fewer than {MIN_SAMPLE_COUNT} people have both this {self.kind} and the outcome"
            )
        return is_complete

    @cached_property
    def covariates(self) -> Floats:
        """An orthonormal basis (complete samples, columns) of the covariates, without the intercept."""
        columns = self.index.design.basis[self.is_complete]
        columns -= columns.mean(axis=0)
        eigenvalues, vectors = np.linalg.eigh(columns.T @ columns)
        has_rank = eigenvalues > 1e-9
        return columns @ (vectors[:, has_rank] / np.sqrt(eigenvalues[has_rank]))

    def adjust_for_covariates(self, values: Floats) -> Floats:
        """Restricts `values` (samples, ...) to complete samples, and regresses out the covariates."""
        centred = values[self.is_complete] - values[self.is_complete].mean(axis=0)
        return centred - self.covariates @ (self.covariates.T @ centred)

    def make_estimate(
        self, effect: estimate.Estimate, n: int, key: str | None = None, scale_factor: float = 1
    ) -> Estimate:
        cohort = self.analysis.cohort
        key = key or cohort.primary
        return Estimate(
            beta=effect.beta * scale_factor,
            se=effect.se * scale_factor,
            n=n,
            outcome=key,
            scale=cohort.outcomes[key].scale,
        )
