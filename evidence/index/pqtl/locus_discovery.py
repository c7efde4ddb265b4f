"""The scan of one table of molecules, and the loci that follow from it."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from evidence.index.ld_blocks import LdBlocks
from evidence.index.model import GENOME_WIDE_P, HIT_P, NO_LEAD, LeadVariants, Loci, PairEffects
from evidence.index.pqtl.lead_variants import find_peaks, infer_cis_leads, select_top_leads
from evidence.index.pqtl.ols import AssociationTester
from evidence.index.pqtl.prefilter import iter_significant_pairs
from evidence.index.pqtl.regions import fit_regions, fit_trans_signals, make_lead_regions, make_window_regions
from evidence.index.storage import index_record
from evidence.progress import Progress
from evidence.typing import Bools, Floats, Ints

WINDOW_P = 0.05
"""Bonferroni-corrected over the variants of a cis window."""


@dataclass(frozen=True)
class ScanResults:
    """`scanned` marks the variants that were tested against every molecule."""

    hits: PairEffects
    loci: Loci
    scanned: Bools


def scan_proteins(
    tester: AssociationTester,
    ld_blocks: LdBlocks,
    scanned: Bools,
    windows: dict[int, range],
    gram: Floats,
    *,
    infer: bool,
    progress: Progress,
) -> ScanResults:
    """`windows` holds the ranks of each annotated cis window, whose signals are added to `scanned`.

    Other proteins get an inferred locus only if `infer`: thinning may have removed their cis variants.
    """
    regions = make_window_regions(tester, windows, ld_blocks)
    window_regional, window_cis = _filter_significant_windows(
        *fit_regions(tester, regions, ld_blocks, progress, "Fitting cis windows"), windows
    )
    scanned = scanned.copy()
    scanned[window_cis.variant] = True
    hits = _collect_hits(tester, scanned, progress, "Scanning proteins")

    peaks = find_peaks(hits, ld_blocks)
    from_positions = np.isin(np.arange(len(gram)), list(windows))
    leads = infer_cis_leads(peaks, gram, tester.compute_critical_t(GENOME_WIDE_P))
    leads[from_positions | (not infer)] = NO_LEAD
    regional, cis = _fit_lead_regions(tester, leads, ld_blocks, progress, "Fitting cis loci")
    regional, cis = (
        PairEffects.concatenate_sorted([window_regional, regional]),
        PairEffects.concatenate_sorted([window_cis, cis]),
    )
    return ScanResults(hits, _assemble_loci(tester, peaks.best, regional, cis, from_positions), scanned)


def scan_metabolites(
    tester: AssociationTester, ld_blocks: LdBlocks, scanned: Bools, progress: Progress
) -> ScanResults:
    hits = _collect_hits(tester, scanned, progress, "Scanning metabolites")
    peaks = find_peaks(hits, ld_blocks).best
    leads = select_top_leads(peaks, len(tester.residuals))
    regional, cis = _fit_lead_regions(tester, leads, ld_blocks, progress, "Fitting metabolite loci")
    return ScanResults(
        hits, _assemble_loci(tester, peaks, regional, cis, np.zeros(len(leads), bool)), scanned
    )


def _filter_significant_windows(
    regional: PairEffects, cis: PairEffects, windows: dict[int, range]
) -> tuple[PairEffects, PairEffects]:
    """Drops the windows with no signal. By chance, the best of a few hundred variants has an F of 10."""
    test_counts = np.array([len(windows[molecule]) for molecule in cis.molecule.tolist()])
    significant = cis.molecule[2 * ndtr(-np.abs(cis.z)) * test_counts <= WINDOW_P]
    return index_record(regional, np.isin(regional.molecule, significant)), index_record(
        cis, np.isin(cis.molecule, significant)
    )


def _collect_hits(tester: AssociationTester, scanned: Bools, progress: Progress, stage: str) -> PairEffects:
    return PairEffects.concatenate_sorted(
        list(iter_significant_pairs(tester, np.flatnonzero(scanned), HIT_P, progress, stage))
    )


def _fit_lead_regions(
    tester: AssociationTester, leads: Ints, ld_blocks: LdBlocks, progress: Progress, stage: str
) -> tuple[PairEffects, PairEffects]:
    rows = {molecule: row for molecule, row in enumerate(leads.tolist()) if row != NO_LEAD}
    return fit_regions(tester, make_lead_regions(rows, ld_blocks), ld_blocks, progress, stage)


def _assemble_loci(
    tester: AssociationTester,
    peaks: PairEffects,
    regional: PairEffects,
    cis: PairEffects,
    from_positions: Bools,
) -> Loci:
    variant = select_top_leads(cis, len(from_positions))
    at_lead = index_record(regional, regional.variant == variant[regional.molecule])
    beta, se = np.full((2, len(variant)), np.nan)
    beta[at_lead.molecule], se[at_lead.molecule] = at_lead.beta, at_lead.se
    trans = fit_trans_signals(tester, peaks, regional, cis)
    return Loci(
        LeadVariants(variant, beta, se, from_positions, np.zeros(len(variant), bool)), regional, cis, trans
    )
