"""Variant quality control: FILTER, imputation quality and call rate."""

import math
import re
from collections import Counter
from dataclasses import dataclass

import numpy as np

from evidence.io.genotypes.variants import DOSAGE_SCALE, MISSING_CALL, GenotypeBlock, Site, subset_variants
from evidence.typing import Bools, Floats, Ints

PASSING_FILTERS = frozenset({"", ".", "PASS", "GENOTYPED", "GENOTYPED_ONLY", "TYPED", "IMPUTED"})
"""Minimac 3 writes a variant's origin to FILTER."""
QUALITY_PATTERN = re.compile(r"(?:^|;)(?:R2|DR2|INFO|INFO_SCORE|IMPINFO|MACH_R2)=([^;]*)")
DOSAGE_PROBE_SAMPLES = 1000
"""The number of evenly spaced samples that are inspected to tell dosages from hard calls."""


@dataclass(frozen=True)
class QualityThresholds:
    """The defaults keep every variant."""

    require_pass: bool = False
    min_imputation_quality: float = 0
    min_call_rate: float = 0


class QualityFilter:
    """Applies `thresholds` during one pass, and counts the excluded variants by reason."""

    def __init__(self, thresholds: QualityThresholds) -> None:
        self._thresholds = thresholds
        self._excluded_counts: Counter[str] = Counter()

    def accept_site(self, site: Site, allele: int) -> bool:
        """Check the FILTER and INFO columns. `allele` is 1 for the first ALT."""
        if self._thresholds.require_pass and not PASSING_FILTERS.issuperset(site.filter.split(";")):
            self._excluded_counts["filter"] += 1
            return False
        if _parse_quality(site.info, allele) < self._thresholds.min_imputation_quality:
            self._excluded_counts["quality"] += 1
            return False
        return True

    def filter_block(self, block: GenotypeBlock) -> GenotypeBlock:
        """Check the call rate, and the imputation quality that the dosages imply."""
        sample_count = block.codes.shape[1]
        missing_counts = np.array([np.count_nonzero(row == MISSING_CALL) for row in block.codes])
        is_kept = (sample_count - missing_counts) / sample_count >= self._thresholds.min_call_rate
        self._excluded_counts["call_rate"] += int(np.sum(~is_kept))
        for row in np.flatnonzero(is_kept & _has_fractional_dosages(block.codes)):
            if _compute_mach_r2(block.codes[row]) < self._thresholds.min_imputation_quality:
                self._excluded_counts["quality"] += 1
                is_kept[row] = False
        if is_kept.all():
            return block
        return GenotypeBlock(subset_variants(block.variants, is_kept), block.codes[is_kept])

    def format_exclusions(self) -> str:
        """Return the counts by reason, or an empty string if no variant was excluded."""
        thresholds = self._thresholds
        reasons = {
            "filter": "failed FILTER",
            "quality": f"with imputation quality below {thresholds.min_imputation_quality:g}",
            "call_rate": f"with a call rate below {thresholds.min_call_rate:.0%} "
            "(a polyploid call, or one with no usable GT, DS or GP, is missing)",
        }
        counts = self._excluded_counts
        return "; ".join(f"{counts[key]:,} {reason}" for key, reason in reasons.items() if counts[key])


def _parse_quality(info: str, allele: int) -> float:
    """Return the imputation quality of `allele` in an INFO column, or NaN if there is none."""
    if (match := QUALITY_PATTERN.search(info)) is None:
        return math.nan
    values = match[1].split(",")
    try:
        return float(values[min(allele, len(values)) - 1])
    except ValueError:
        return math.nan


def _has_fractional_dosages(codes: Ints) -> Bools:
    probes = codes[:, :: max(1, codes.shape[1] // DOSAGE_PROBE_SAMPLES)]
    return np.any((probes % DOSAGE_SCALE != 0) & (probes != MISSING_CALL), axis=1)


def _compute_mach_r2(codes: Ints) -> float:
    """Return the dosage variance over its Hardy-Weinberg expectation (Li et al. 2010)."""
    dosages: Floats = codes[codes != MISSING_CALL] / np.float32(DOSAGE_SCALE)
    mean = float(dosages.mean())
    return float(dosages.var()) / (mean * (1 - mean / 2))
