"""The aggregate data for a card's figures."""

import numpy as np

from evidence import results
from evidence.one_sample.tools.exposure_data import ExposureData
from evidence.stats.p_values import compute_normal_neg_log10_p
from evidence.typing import Floats

MAX_TIME_STEPS = 12
TERTILE_LABELS = ("lowest third", "middle third", "highest third")


def summarise_by_genotype(exposure: ExposureData) -> results.ByGenotype | None:
    if not exposure.has_instrument:
        return None
    copies = np.rint(exposure.index.read_calls(exposure.lead)[exposure.is_complete])
    values = exposure.adjust_for_covariates(np.column_stack([exposure.values, exposure.arrays.traits[0]]))
    sizes = [int((copies == count).sum()) for count in range(3)]
    suppressed = [count for count, n in enumerate(sizes) if n < results.MIN_CELL_COUNT]
    if any(sizes[count] for count in suppressed):
        # The overall mean and size are known, so exact values would disclose the suppressed group.
        values -= values[~np.isin(copies, suppressed)].mean(axis=0)
        sizes = [round(n, -1) for n in sizes]
    groups = []
    for count, n in enumerate(sizes):
        if count not in suppressed:
            group = values[copies == count]
            (molecule, outcome), (molecule_se, outcome_se) = (
                group.mean(axis=0),
                group.std(axis=0, ddof=1) / np.sqrt(len(group)),
            )
            groups.append(
                results.GenotypeGroup(
                    copies=count,
                    n=n,
                    molecule=molecule,
                    molecule_se=molecule_se,
                    outcome=outcome,
                    outcome_se=outcome_se,
                )
            )
    return results.ByGenotype(groups=groups, suppressed=len(suppressed))


def compute_survival_curves(exposure: ExposureData) -> results.SurvivalCurves | None:
    if not len(exposure.arrays.died):
        return None
    basis = exposure.index.design.basis
    is_observed = (
        np.isfinite(exposure.values)
        & np.isfinite(exposure.arrays.died)
        & np.isfinite(exposure.arrays.death_years)
    )
    level = (exposure.values - basis @ (np.nan_to_num(exposure.values) @ basis))[is_observed]
    tertile = np.searchsorted(np.quantile(level, [1 / 3, 2 / 3]), level)
    groups = [
        (
            exposure.arrays.death_years[is_observed][tertile == k],
            exposure.arrays.died[is_observed][tertile == k],
        )
        for k in range(3)
    ]
    years = _select_time_steps(groups)
    if len(years) < 2:
        return None
    curves = [
        results.SurvivalCurve(label=label, n=len(time), alive=_compute_kaplan_meier(time, died, years))
        for label, (time, died) in zip(TERTILE_LABELS, groups, strict=True)
    ]
    return results.SurvivalCurves(years=years, curves=curves)


def summarise_proteome(exposure: ExposureData) -> results.Proteome:
    tested = np.isfinite(exposure.arrays.genetic_z)
    return results.Proteome(
        association_z=exposure.arrays.association_z[tested].round(1).tolist(),
        genetic_z=exposure.arrays.genetic_z[tested].round(1).tolist(),
        marked=int(tested[: exposure.row].sum()) if tested[exposure.row] else None,
    )


def get_outcome_z(exposure: ExposureData) -> Floats:
    """The z-scores of the region's variants on the molecule's outcome group."""
    return exposure.arrays.variant_z[
        exposure.region.variant,
        exposure.arrays.outcome_group[exposure.row] if exposure.kind == "protein" else 0,
    ]


def summarise_locus(exposure: ExposureData) -> results.Locus | None:
    if not exposure.has_instrument:
        return None
    variants, rows = exposure.index.variants, exposure.region.variant
    dosages = exposure.region_dosages
    return results.Locus(
        chrom=variants.chrom[exposure.lead],
        lead=variants.label[exposure.lead],
        variant=variants.label[rows].tolist(),
        position=variants.pos[rows].tolist(),
        r2=np.square(dosages @ dosages[rows == exposure.lead][0], dtype=float).round(3).tolist(),
        molecule=compute_normal_neg_log10_p(exposure.region.z).round(2).tolist(),
        outcome=compute_normal_neg_log10_p(get_outcome_z(exposure)).round(2).tolist(),
    )


def _select_time_steps(groups: list[tuple[Floats, Floats]]) -> list[float]:
    """Evenly spaced times, omitting any with too few deaths in its interval or too few at risk."""
    last_year = min(
        (float(np.sort(time)[-results.MIN_CELL_COUNT :][0]) if len(time) else 0.0) for time, _ in groups
    )
    steps = [0.0]
    for year in np.linspace(0, np.floor(last_year * 10) / 10, MAX_TIME_STEPS + 1)[1:].round(2).tolist():
        if all(
            died[(time > steps[-1]) & (time <= year)].sum() >= results.MIN_CELL_COUNT for time, died in groups
        ):
            steps.append(year)
    return steps


def _compute_kaplan_meier(time: Floats, died: Floats, years: list[float]) -> list[float]:
    order = np.lexsort((-died, time))
    alive = np.append(1, np.cumprod(1 - died[order] / np.arange(len(time), 0, -1)))
    return [1.0, *alive[np.searchsorted(time[order], years[1:], side="right")].round(4).tolist()]
