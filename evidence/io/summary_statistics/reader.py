"""Read the rows of one trait by region, significance or variant, in bounded memory."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import batched
from pathlib import Path

import numpy as np
import pyarrow as pa

from evidence.errors import InputError
from evidence.genomics.associations import MAX_LISTED_VARIANTS, Associations, ExclusionLog
from evidence.genomics.liftover import Chain, project_positions
from evidence.genomics.regions import Region, get_spans
from evidence.genomics.variant_matching import make_build_error
from evidence.io.summary_statistics import tabix
from evidence.io.summary_statistics.arrow_arrays import encode_text, from_numpy
from evidence.io.summary_statistics.cache import CorruptCacheError, RowCache, build_cache, get_cache_path
from evidence.io.summary_statistics.conversion import convert_rows, select_usable_rows
from evidence.io.summary_statistics.layout import ReadOptions, get_z_threshold, inspect_file
from evidence.io.summary_statistics.query import FileSummary, RowQuery, merge_keys
from evidence.io.summary_statistics.rows import RowParser, get_absolute_z, get_keys
from evidence.io.summary_statistics.trait_columns import TRAIT_SEPARATOR, format_traits
from evidence.typing import Bools

MAX_SELECTED_ROWS = 200_000  # a dense 10 Mb region has about half as many
# A file under this size is parsed faster than its cache is written, and is held in memory.
MAX_IN_MEMORY_FILE_BYTES = 256 << 10
TABIX_BATCH_LINES = 50_000


def open_summary_statistics(
    path: Path, options: ReadOptions | None = None, cache_directory: Path | None = None
) -> SummaryStatisticsFile:
    """Read the header of `path`. With no `cache_directory` or index, each read scans a large file."""
    return SummaryStatisticsFile(path, options or ReadOptions(), cache_directory)


class SummaryStatisticsFile:
    """Reads return usable rows in file order, each variant once, and log the selected rows that are not."""

    def __init__(self, path: Path, options: ReadOptions, cache_directory: Path | None) -> None:
        self.path = path
        self.options = options
        self.layout = inspect_file(path, options)
        self._parser = RowParser(self.layout)
        self._is_small = path.stat().st_size <= MAX_IN_MEMORY_FILE_BYTES
        self._cache_directory = None if self._is_small else cache_directory
        self._cache: RowCache | None = None
        self._index_path = tabix.find_tabix_index(path) if self.layout.source.delimiter == "\t" else None

    def list_traits(self) -> list[str]:
        """Return the values that `ReadOptions.trait` accepts; none for a file that names no trait."""
        column_traits = list(self.layout.column_traits)
        row_traits = self._list_row_traits()
        if column_traits and row_traits:
            return [f"{column}{TRAIT_SEPARATOR}{row}" for column in column_traits for row in row_traits]
        return column_traits or row_traits

    def get_extent(self) -> list[Region]:
        """Return the span on each chromosome: of the chosen trait, or of all if none is chosen."""
        ranges = self._summary.locus_ranges
        loci = [
            locus for trait in self._list_chosen_traits() for span in ranges[trait].values() for locus in span
        ]
        return get_spans(np.array(loci, np.int64))

    @property
    def row_count(self) -> int:
        """The number of rows, usable or not: of the chosen trait, or of all if none is chosen."""
        return sum(self._summary.row_counts[trait] for trait in self._list_chosen_traits())

    def read_all(self, log: ExclusionLog) -> Associations:
        return self._read(RowQuery(selects_all=True), log)

    def read_region(self, region: Region, log: ExclusionLog) -> Associations:
        """`region` is in the build of this file."""
        if not self.layout.has_positions:
            raise InputError(
                f"{self.path.name} has no chromosome and position columns, so the region {region} cannot be "
                "selected. Map columns to the roles chromosome and position, or marker."
            )
        locus_ranges = (region.get_locus_range(),)
        return self._read(RowQuery(locus_ranges=locus_ranges), log, index_ranges=locus_ranges)

    def read_significant(
        self, p: float, log: ExclusionLog, exclusion_reason: str | None = None
    ) -> Associations:
        """Return rows whose beta / SE gives at most `p`. Log the others only with `exclusion_reason`."""
        return self._read(RowQuery(min_z=get_z_threshold(p)), log, exclusion_reason)

    def read_matching(
        self,
        reference: Associations,
        log: ExclusionLog,
        chain: Chain | None = None,
        exclusion_reason: str | None = None,
    ) -> Associations:
        """Return the candidates for `harmonise_associations`: rows with an id or position of `reference`."""
        build = self.layout.build
        projections = project_positions(reference, build, chain)
        loci = merge_keys(projection.locus for projection in projections)
        has_second_position = self.layout.format_name == "UKB-PPP" and build == "GRCh38"
        uses_second_position = has_second_position and reference.build in (None, "GRCh37")
        is_unplaced = (reference.position == 0) | (not self.layout.has_positions)
        names = reference.name[(reference.rsid == 0) & is_unplaced].tolist()
        query = RowQuery(
            selects_all="variant" not in self.layout.columns and not self.layout.has_positions,
            loci=loci,
            grch37_loci=merge_keys([reference.locus] if uses_second_position else []),
            rsids=merge_keys([reference.rsid]),
            names=frozenset(map(str.lower, names)) - {""},
        )
        is_placed_in_build = bool(build and reference.build and projections and reference.position.all())
        index_ranges = tabix.merge_loci(loci) if is_placed_in_build and self._index_path else None
        candidates = self._read(query, log, exclusion_reason, index_ranges)
        is_other_build = self.layout.has_positions and reference.position.any() and not projections
        if (
            is_other_build
            and not uses_second_position
            and not len(candidates)
            and not self._has_rsids(reference)
        ):
            raise make_build_error(reference, self.path.name, build)
        return candidates

    def _has_rsids(self, reference: Associations) -> bool:
        """Return whether both `reference` and this file identify variants by rsID."""
        column = self.layout.columns.get("variant", "")
        ids = self.layout.trait_columns.get_sample(column)
        return bool(reference.rsid.any()) and any(text.lower().startswith("rs") for text in [column, *ids])

    def _read(
        self,
        query: RowQuery,
        log: ExclusionLog,
        exclusion_reason: str | None = None,
        index_ranges: Iterable[tuple[int, int]] | None = None,
    ) -> Associations:
        self._require_one_column_group()
        for warning in self.layout.warnings:
            log.warn(warning)
        if self._index_path and index_ranges is not None and not exclusion_reason:
            lines = tabix.fetch_lines(self.path, self._index_path, index_ranges)
            batches = (
                self._parser.parse_lines(list(group))
                for group in batched(lines, TABIX_BATCH_LINES, strict=False)
            )
            selected = self._select_rows(batches, query, log, None, is_whole_file=False)
        elif self._cache_directory and not exclusion_reason:
            try:
                selected = self._select_cached_rows(query, log)
            except CorruptCacheError:
                self._cache = self._build_cache(self._cache.inode if self._cache else None)
                selected = self._select_cached_rows(query, log)
        else:
            selected = self._select_rows(
                self._read_batches(), query, log, exclusion_reason, is_whole_file=True
            )
        return select_usable_rows(selected, convert_rows(selected, self.layout, self.options), log)

    def _select_cached_rows(self, query: RowQuery, log: ExclusionLog) -> pa.RecordBatch:
        trait = self._resolve_row_trait(self._list_row_traits()) if self.layout.trait_column else None
        batches = self._open_cache().read_batches(query, trait)
        selected = self._select_rows(batches, query, log, None, is_whole_file=False)
        return selected.take(from_numpy(np.argsort(get_keys(selected, "row")))) if len(selected) else selected

    def _select_rows(
        self,
        batches: Iterable[pa.RecordBatch],
        query: RowQuery,
        log: ExclusionLog,
        exclusion_reason: str | None,
        is_whole_file: bool,
    ) -> pa.RecordBatch:
        parts, row_count = [], 0
        traits: dict[str, None] = {}
        for batch in filter(len, batches):
            is_trait = self._select_trait_rows(batch, traits)
            is_selected = query.select_rows(batch) & is_trait
            if exclusion_reason:
                if query.min_z is not None:  # unusable rows are logged later, with their own reason
                    is_selected |= is_trait & ~(get_absolute_z(batch) >= 0)
                self._log_rows(batch, is_trait & ~is_selected, exclusion_reason, log)
            row_count += int(is_selected.sum())
            if row_count > MAX_SELECTED_ROWS:
                raise InputError(
                    f"{self.path.name} has more than the limit of {MAX_SELECTED_ROWS:,} variants to analyse. "
                    "Narrow the region (--region), or lower the p-value threshold (--p)."
                )
            parts.append(batch.filter(from_numpy(is_selected)))
        if is_whole_file or row_count:
            self._resolve_row_trait(list(traits))
        return pa.concat_batches(parts) if parts else pa.RecordBatch.from_arrays([], names=[])

    def _log_rows(self, batch: pa.RecordBatch, is_excluded: Bools, reason: str, log: ExclusionLog) -> None:
        rows = np.flatnonzero(is_excluded)
        listed_rows = rows[: MAX_LISTED_VARIANTS - len(log.names.get(reason, []))]
        names = convert_rows(batch.take(from_numpy(listed_rows)), self.layout, self.options).variant
        log.exclude(names, reason, len(rows))

    def _require_one_column_group(self) -> None:
        layout = self.layout
        if len(layout.sides) > 1 and self.options.side is None:
            raise InputError(
                f"{self.path.name} holds both an exposure and an outcome. Set side to one of them."
            )
        if layout.column_traits and layout.trait_columns.selected_trait is None:
            raise InputError(
                f"{self.path.name} has columns for {len(layout.column_traits):,} traits: "
                f"{format_traits(layout.column_traits)}. Choose one as the trait."
            )

    @cached_property
    def _requested_row_trait(self) -> str | None:
        trait = self.options.trait
        if trait is not None and self.layout.column_traits:
            is_column_trait = trait.casefold() == (self.layout.trait_columns.selected_trait or "").casefold()
            return None if is_column_trait else trait.partition(TRAIT_SEPARATOR)[2]
        return trait

    def _is_requested_trait(self, trait: str) -> bool:
        """An Ensembl id matches with or without its version."""
        requested = self._requested_row_trait
        if requested is None:
            return True
        return requested.casefold() in (trait.casefold(), re.sub(r"^(ENS\w+)\.\d+$", r"\1", trait).casefold())

    def _select_trait_rows(self, batch: pa.RecordBatch, seen_traits: dict[str, None]) -> Bools:
        """Return the rows of the requested trait, and add the traits of `batch` to `seen_traits`."""
        if not self.layout.trait_column:
            return np.ones(len(batch), bool)
        traits, indices = encode_text(batch["trait"])
        seen_traits.update(dict.fromkeys(filter(None, traits)))
        if self._requested_row_trait is None:
            self._resolve_row_trait(list(seen_traits))
        return np.array(list(map(self._is_requested_trait, traits)))[indices]

    def _resolve_row_trait(self, traits: list[str]) -> str | None:
        """Return the one requested member of `traits`, or None if there are none and no request."""
        matches = list(filter(self._is_requested_trait, traits))
        column = self.layout.trait_column
        if len(matches) > 1:
            raise InputError(
                f"{self.path.name} holds several traits in the column {column}: {format_traits(matches)}. "
                "Choose one as the trait, or map the role trait to no column if these are not traits."
            )
        if not matches and (requested := self._requested_row_trait) is not None:
            contents = (
                f"Its column {column} has {format_traits(traits)}" if column else "It has no trait column"
            )
            raise InputError(f"{self.path.name} has no trait {requested[:60]!r}. {contents}.")
        return matches[0] if matches else None

    def _list_row_traits(self) -> list[str]:
        return list(filter(None, self._summary.row_counts)) if self.layout.trait_column else []

    def _list_chosen_traits(self) -> list[str]:
        if self._requested_row_trait is None:
            return list(self._summary.row_counts)
        return [self._resolve_row_trait(self._list_row_traits()) or ""]

    @cached_property
    def _summary(self) -> FileSummary:
        if self._cache_directory:
            return self._open_cache().summary
        summary = FileSummary()
        for batch in self._read_batches():
            summary.add_batch(batch)
        return summary

    @cached_property
    def _small_file_batches(self) -> list[pa.RecordBatch]:
        return list(self._parser.read_batches())

    def _read_batches(self) -> Iterator[pa.RecordBatch]:
        return iter(self._small_file_batches) if self._is_small else self._parser.read_batches()

    @cached_property
    def _cache_path(self) -> Path:
        assert self._cache_directory
        settings = [self.layout.format_name, self._parser.roles, self.layout.trait_columns.vcf_sample]
        return get_cache_path(self._cache_directory, self.path, settings)

    def _open_cache(self) -> RowCache:
        if self._cache is None:
            try:
                self._cache = RowCache(self._cache_path)
            except CorruptCacheError:
                self._cache = self._build_cache(None)
        return self._cache

    def _build_cache(self, corrupt_inode: int | None) -> RowCache:
        return build_cache(self._cache_path, self._parser.read_batches(), corrupt_inode)
