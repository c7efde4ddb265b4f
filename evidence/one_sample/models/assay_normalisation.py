"""The first pass over the proteins: computes raw associations and corrects mixed units."""

from dataclasses import dataclass

import numpy as np

from evidence.index.storage import DiskMatrix, concatenate_records
from evidence.one_sample.models.batch_effects import CentreDifferences, compare_centres, flag_mixed_units
from evidence.one_sample.models.covariate_adjustment import CovariateModel, RegressionEstimates, split_rows
from evidence.one_sample.models.exposure_decomposition import ExposureComponents
from evidence.parallel import map_in_threads
from evidence.typing import Bools, Floats, Ints


@dataclass(frozen=True)
class AssaySummary:
    """A row per protein. `crude` and `adjusted` regress the primary outcome on the uncorrected assay.

    `n` (proteins, outcomes) counts the samples that have both values.
    """

    crude: RegressionEstimates
    adjusted: RegressionEstimates
    n: Floats
    centres: CentreDifferences
    mixed_units: Bools


def normalise_assays(exposures: ExposureComponents, outcomes: Floats) -> AssaySummary:
    """Writes the residuals of `exposures`, corrected for mixed units. `outcomes` is (outcomes, samples)."""
    index = exposures.index
    design = index.design
    table = DiskMatrix(index.directory / "protein" / "values.bin", np.float32, exposures.sample_count)
    crude = CovariateModel(outcomes[:1], design.matrix[:, :1]).adjust_outcomes()
    adjusted = CovariateModel(outcomes[:1], design.basis).adjust_outcomes()
    is_observed = np.isfinite(outcomes).T.astype(np.float32)

    def process_block(
        rows: Ints,
    ) -> tuple[RegressionEstimates, RegressionEstimates, Floats, CentreDifferences]:
        values = table[rows[0] : rows[-1] + 1]
        exposures.write_residuals(rows[0], exposures.compute_residuals(rows, values))
        is_present = ~np.isnan(values)
        filled = np.where(is_present, values, np.float32(0))
        n = is_present.astype(np.float32) @ is_observed
        return (
            crude.regress_block(filled),
            adjusted.regress_block(filled),
            n,
            compare_centres(values, design.centre),
        )

    parts = list(map_in_threads(process_block, split_rows(exposures.rows, exposures.sample_count)))
    centres = concatenate_records([part[3] for part in parts])
    mixed_units = flag_mixed_units(centres)
    for row in np.flatnonzero(mixed_units)[:, None]:
        values = _standardise_by_centre(table[row], design.centre)
        if (score := exposures.compute_genetic(row)[0] * np.isfinite(values[0])).any():
            exposures.scale[row] = np.nan_to_num(values[0]) @ score / (score @ score)
        exposures.write_residuals(int(row[0]), exposures.compute_residuals(row, values))
    return AssaySummary(
        crude=concatenate_records([part[0] for part in parts]),
        adjusted=concatenate_records([part[1] for part in parts]),
        n=np.concatenate([part[2] for part in parts]),
        centres=centres,
        mixed_units=mixed_units,
    )


def _standardise_by_centre(values: Floats, centre: Ints) -> Floats:
    """Standardises one assay (1, samples) within each centre."""
    is_present = np.isfinite(values[0])
    sample_counts = np.maximum(np.bincount(centre, is_present), 1)
    centred = values[0] - (np.bincount(centre, np.nan_to_num(values[0])) / sample_counts)[centre]
    sd = np.sqrt(np.bincount(centre, np.nan_to_num(centred) ** 2) / sample_counts)
    return (centred / np.where(sd > 0, sd, 1)[centre]).astype(np.float32)[None]
