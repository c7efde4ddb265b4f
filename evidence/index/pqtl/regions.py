"""The region around each lead variant, and the signals inside and outside it."""

from dataclasses import dataclass

import numpy as np

from evidence.index.ld_blocks import NEIGHBOURHOOD_RADIUS, LdBlocks, clip_range
from evidence.index.model import GENOME_WIDE_P, HIT_P, PairEffects
from evidence.index.pqtl.conditional import RegionFit, VariantSet
from evidence.index.pqtl.ols import AssociationTester
from evidence.index.storage import index_record
from evidence.parallel import map_in_threads, split_ranges
from evidence.progress import Progress
from evidence.typing import Ints

MAX_CIS_SIGNALS, MAX_TRANS_SIGNALS = 10, 40

MAX_REGION_RADIUS, MAX_REGION_VALUES = 500, 1 << 26
"""The radius, in variants, shrinks towards NEIGHBOURHOOD_RADIUS to bound the dosages held in memory."""

MAX_EXTRA_VARIANTS = 64
"""Overlapping regions are decoded together while that adds no more than this to the largest of them."""

WINDOW_BATCH_SIZE = 512


@dataclass(frozen=True)
class Region:
    """`lead` and `ranks` index `LdBlocks.order`."""

    molecule: int
    lead: int
    ranks: range


def make_lead_regions(leads: dict[int, int], ld_blocks: LdBlocks) -> list[Region]:
    """`leads` gives a variant's row for each molecule."""
    return [
        Region(key, int(ld_blocks.rank[row]), ld_blocks.get_neighbourhood(row)) for key, row in leads.items()
    ]


def make_window_regions(
    tester: AssociationTester, windows: dict[int, range], ld_blocks: LdBlocks
) -> list[Region]:
    """A region around the best variant of each molecule's window, if any there is testable."""
    radius = int(
        np.clip(
            MAX_REGION_VALUES // (2 * tester.genotypes.sample_count),
            NEIGHBOURHOOD_RADIUS,
            MAX_REGION_RADIUS,
        )
    )
    by_position, regions = sorted(windows, key=lambda molecule: windows[molecule].start), []
    for batch in split_ranges(len(by_position), WINDOW_BATCH_SIZE):
        molecules = by_position[batch]
        rows = [ld_blocks.order[windows[molecule].start : windows[molecule].stop] for molecule in molecules]
        pairs = tester.estimate_pairs(
            np.repeat(molecules, [len(window_rows) for window_rows in rows]), np.concatenate(rows)
        )
        for molecule in np.unique(pairs.molecule).tolist():
            effects = pairs.select_molecule(molecule)
            lead = int(ld_blocks.rank[effects.variant[np.abs(effects.z).argmax()]])
            regions.append(Region(molecule, lead, clip_range(lead, windows[molecule], radius)))
    return regions


def fit_regions(
    tester: AssociationTester, regions: list[Region], ld_blocks: LdBlocks, progress: Progress, stage: str
) -> tuple[PairEffects, PairEffects]:
    """The marginal effects in each region, and its independent signals."""
    critical_t = tester.compute_critical_t(HIT_P)

    def fit_group(group: list[Region]) -> list[tuple[PairEffects, PairEffects]]:
        start, stop = group[0].ranks.start, max(region.ranks.stop for region in group)
        variant_set = VariantSet(
            tester, ld_blocks.order[start:stop], np.array([region.molecule for region in group])
        )
        variant_set.cache_products(np.unique([region.lead - start for region in group]))
        results = []
        for region in group:
            region_fit = RegionFit(
                variant_set, region.molecule, slice(region.ranks.start - start, region.ranks.stop - start)
            )
            lead = [region.lead - region.ranks.start]
            results.append(
                (
                    region_fit.fit_marginal(),
                    region_fit.select_signals(lead, critical_t[region.molecule], MAX_CIS_SIGNALS),
                )
            )
        return results

    fits = [
        fit
        for group in map_in_threads(fit_group, _group_overlapping(regions), progress, stage)
        for fit in group
    ]
    return PairEffects.concatenate_sorted([marginal for marginal, _ in fits]), PairEffects.concatenate_sorted(
        [signals for _, signals in fits]
    )


def fit_trans_signals(
    tester: AssociationTester, peaks: PairEffects, regional: PairEffects, cis: PairEffects
) -> PairEffects:
    """Return the peaks outside each molecule's region that stay significant in a joint fit with `cis`."""
    critical_t = tester.compute_critical_t(GENOME_WIDE_P)
    strong = index_record(peaks, np.abs(peaks.z) >= critical_t[peaks.molecule])

    def fit_molecule(molecule: int) -> PairEffects:
        effects, forced = strong.select_molecule(molecule), cis.select_molecule(molecule).variant
        outside: Ints = effects.variant[
            ~np.isin(effects.variant, regional.select_molecule(molecule).variant)
        ][:MAX_TRANS_SIGNALS]
        if not len(outside):
            return index_record(effects, slice(0))
        rows = np.concatenate([forced, outside])
        variant_set = VariantSet(tester, rows, np.array([molecule]))
        region_fit = RegionFit(variant_set, molecule, slice(0, len(rows)))
        signals = region_fit.select_signals(list(range(len(forced))), critical_t[molecule], len(rows))
        return index_record(signals, slice(len(forced), None))

    return PairEffects.concatenate_sorted(
        list(map_in_threads(fit_molecule, np.unique(strong.molecule).tolist()))
    )


def _group_overlapping(regions: list[Region]) -> list[list[Region]]:
    groups: list[list[Region]] = []
    start = stop = largest = 0
    for region in sorted(regions, key=lambda region: region.ranks.start):
        merged_stop, merged_largest = max(stop, region.ranks.stop), max(largest, len(region.ranks))
        if region.ranks.start < stop and merged_stop - start <= merged_largest + MAX_EXTRA_VARIANTS:
            groups[-1].append(region)
            stop, largest = merged_stop, merged_largest
        else:
            groups.append([region])
            start, stop, largest = region.ranks.start, region.ranks.stop, len(region.ranks)
    return groups
