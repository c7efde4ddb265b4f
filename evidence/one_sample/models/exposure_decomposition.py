"""Splits each protein into uncorrelated components: lead variant, secondary signals and residual.

A causal effect is equal in all three. Confounding affects only the residual, and pleiotropy only one variant.
"""

from pathlib import Path

import numpy as np

from evidence.index.model import NO_LEAD
from evidence.index.storage import DiskMatrix
from evidence.index.store import CohortIndex
from evidence.one_sample.models.dosages import read_centred_dosages
from evidence.one_sample.models.instrument_selection import compute_min_lead_z
from evidence.typing import Bools, Floats, Ints


class ExposureComponents:
    """Each component is float32 (rows, samples), in SD of the protein."""

    def __init__(self, index: CohortIndex, residuals_path: Path) -> None:
        self.index = index
        self.loci = index.proteins.loci
        self.rows = np.arange(len(index.proteins.names))
        self.sample_count = len(index.sample_ids)
        self.instrument_source = self.rows.copy()
        """The protein whose instrument is used: itself, or the strongest member of its collinear set."""
        self.scale = np.ones(len(self.rows), np.float32)
        self.min_lead_z = compute_min_lead_z(self.loci, len(index.frequency))
        self._basis = index.design.basis.astype(np.float32)
        self._signal_counts = np.bincount(self.loci.cis.molecule, minlength=len(self.rows))
        self._residuals = DiskMatrix(residuals_path, np.float32, self.sample_count).create_file()

    @property
    def lead_variant(self) -> Ints:
        return self.loci.lead.variant[self.instrument_source]

    @property
    def lead_z(self) -> Floats:
        return np.nan_to_num(self.loci.lead.beta / self.loci.lead.se)[self.instrument_source]

    @property
    def has_significant_lead(self) -> Bools:
        return np.abs(self.lead_z) >= self.min_lead_z[self.instrument_source]

    @property
    def instrumented_rows(self) -> Ints:
        return np.flatnonzero(self.lead_variant != NO_LEAD)

    @property
    def multi_signal_rows(self) -> Ints:
        return np.flatnonzero(self._signal_counts[self.instrument_source] > 1)

    def compute_lead(self, rows: Ints) -> Floats:
        """Zero for a protein with no instrument."""
        component = read_centred_dosages(self.index, np.maximum(self.lead_variant[rows], 0))
        component *= (np.nan_to_num(self.loci.lead.beta[self.instrument_source[rows]]) * self.scale[rows])[
            :, None
        ]
        return component

    def compute_secondary(self, rows: Ints) -> Floats:
        """The genetic score of all cis signals, minus the lead component."""
        component = np.zeros((len(rows), self.sample_count), np.float32)
        for position in np.flatnonzero(self._signal_counts[self.instrument_source[rows]] > 1):
            source = self.instrument_source[rows[position]]
            signals = self.loci.cis.select_molecule(source)
            weights = (
                signals.beta
                - (signals.variant == self.loci.lead.variant[source]) * self.loci.lead.beta[source]
            )
            weights = (weights * self.scale[rows[position]]).astype(np.float32)
            component[position] = weights @ read_centred_dosages(self.index, signals.variant)
        return component

    def compute_genetic(self, rows: Ints) -> Floats:
        return self.compute_lead(rows) + self.compute_secondary(rows)

    def read_residuals(self, rows: Ints) -> Floats:
        """The level adjusted for cis signals and covariates, and 0 where the assay is missing."""
        if len(rows) and (np.diff(rows) == 1).all():
            return self._residuals[rows[0] : rows[-1] + 1]
        return self._residuals[rows]

    def compute_residuals(self, rows: Ints, values: Floats) -> Floats:
        """`values` holds standardised assays (rows, samples), with NaN for missing."""
        is_missing = np.isnan(values)
        residuals = values - self.compute_genetic(rows)
        np.copyto(residuals, 0, where=is_missing)
        residuals -= (residuals @ self._basis) @ self._basis.T
        np.copyto(residuals, 0, where=is_missing)
        return residuals

    def write_residuals(self, first_row: int, residuals: Floats) -> None:
        self._residuals.write_rows(first_row, residuals)

    def merge_collinear(self, members: Ints, signs: Floats) -> None:
        """Gives `members` their mean residual and one instrument, so that they are classified identically."""
        mean_residual = signs.astype(np.float32) @ self.read_residuals(members) / len(members)
        lead = self.loci.lead
        strongest = int(np.argmax(np.abs(lead.beta[members] / lead.se[members])))
        self.scale[members] = signs * signs[strongest] * self.scale[members[strongest]]
        self.instrument_source[members] = members[strongest]
        for member, sign in zip(members, signs, strict=True):
            self.write_residuals(member, sign * mean_residual[None])
