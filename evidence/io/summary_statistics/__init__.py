"""Read GWAS and QTL summary statistics as their producers write them."""

from evidence.io.summary_statistics.columns import ROLES
from evidence.io.summary_statistics.layout import FileLayout, ReadOptions, inspect_file
from evidence.io.summary_statistics.reader import SummaryStatisticsFile, open_summary_statistics

__all__ = [
    "ROLES",
    "FileLayout",
    "ReadOptions",
    "SummaryStatisticsFile",
    "inspect_file",
    "open_summary_statistics",
]
