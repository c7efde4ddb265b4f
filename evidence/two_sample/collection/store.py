"""An open study collection: its files, gene table, chain and LD references, each read on first use."""

import hashlib
import json
import math
import re
import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from evidence.errors import InputError
from evidence.genomics.associations import Associations, ExclusionLog
from evidence.genomics.builds import parse_build
from evidence.genomics.liftover import Chain, convert_region, read_chain
from evidence.genomics.regions import Region, get_spans, parse_region
from evidence.io.atomic_write import write_atomically
from evidence.io.gene_table import GeneTable, read_gene_table
from evidence.io.ld_reference import LdReference, open_ld_reference
from evidence.io.summary_statistics import ReadOptions, SummaryStatisticsFile, open_summary_statistics
from evidence.io.summary_statistics.layout import MAX_LINEAR_BINARY_SD
from evidence.results.common import SMALLEST_EFFECT_SD, SMALLEST_ODDS_RATIO
from evidence.results.two_sample import ExposureStudy, OutcomeStudy
from evidence.two_sample.collection.config import (
    NAME_PLACEHOLDER,
    ExposureConfig,
    InstrumentConfig,
    LdConfig,
    OutcomeConfig,
    StudyConfig,
    load_collection_config,
)
from evidence.two_sample.colocalisation import MAX_LOCUS_LENGTH
from evidence.two_sample.instruments import MAX_INSTRUMENTS, is_instrument_list
from evidence.two_sample.receptors import is_receptor

METHOD_VERSION = 1
"""Increment after any change to the analysis, so that no recorded screen is reused."""
MAX_OPEN_FILES = 200
"""The least recently used file is dropped past this, which bounds memory and file descriptors."""
STANDARDISED_FORMATS = ("UKB-PPP", "deCODE", "eQTL Catalogue", "GTEx")
MIN_UNIT_SD, MAX_UNIT_SD = 0.8, 1.15
"""The SD that a standardised trait's standard errors imply. Covariates lower it, and imputation raises it."""
BUILD_OFFSET_ALLOWANCE = 2_000_000
"""Studies' regions may be on different builds, so loci this close are compared by their variants."""


@dataclass(frozen=True)
class ExposureVariants:
    """The rows of an exposure that an analysis uses: a locus, a list, or the genome's significant ones."""

    variants: Associations
    is_locus: bool
    is_instrument_list: bool
    log: ExclusionLog


def get_span(variants: Associations) -> Region | None:
    """Return the region that holds every located variant, or None if they have no one locus."""
    spans = get_spans(variants.locus)
    return spans[0] if _is_one_locus(spans) else None


class StudyCollection:
    """Safe to share between threads. Parsed files are cached under `cache_directory`."""

    def __init__(self, config_path: Path, cache_directory: Path) -> None:
        self.config_path = config_path
        self.config = load_collection_config(config_path)
        self.directory = Path(self.config.directory)
        self.cache_directory = cache_directory
        self.fingerprint = self.compute_fingerprint()
        self._lock = threading.Lock()
        self._files: dict[tuple[type, str], SummaryStatisticsFile] = {}
        self._open_ld = cache(self._open_ld_reference)

    def compute_fingerprint(self) -> str:
        """Return a digest that changes when the configuration, or any file that it names, does."""
        digest = hashlib.sha256(str(METHOD_VERSION).encode())
        for path in (self.config_path, *self._input_paths):
            with suppress(FileNotFoundError):
                status = path.stat()
                digest.update(
                    repr((str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns)).encode()
                )
        return digest.hexdigest()[:16]

    @cached_property
    def _input_paths(self) -> list[Path]:
        """With a file pattern, directories are included, because a new file may match it."""
        config = self.config
        references = [ld for ld in (config.ld, *(exposure.ld for exposure in config.exposures)) if ld]
        names = {study.file for study in (*config.exposures, *config.outcomes)}
        names |= {name for ld in references for name in (ld.file, ld.variants) if name}
        names |= {name for name in (config.chain, config.genes and config.genes.file) if name}
        paths = {self.directory / name for name in names}
        if NAME_PLACEHOLDER in self.config_path.read_text(encoding="utf-8"):
            paths |= {path.parent for path in paths}
        return sorted(paths)

    @cached_property
    def genes(self) -> GeneTable | None:
        table = self.config.genes
        return read_gene_table(self.directory / table.file, self.cache_directory) if table else None

    @cached_property
    def chain(self) -> Chain | None:
        return read_chain(self.directory / self.config.chain) if self.config.chain else None

    def get_ld_reference(self, exposure: ExposureConfig) -> LdReference | None:
        config = exposure.ld or self.config.ld
        return self._open_ld(config) if config else None

    def _open_ld_reference(self, config: LdConfig) -> LdReference:
        variants_path = self.directory / config.variants if config.variants else None
        return open_ld_reference(
            self.directory / config.file, variants_path=variants_path, allele_column=config.allele_column
        )

    def get_instrument_config(self, exposure: ExposureConfig) -> InstrumentConfig:
        overrides = exposure.instruments.model_dump(exclude_unset=True) if exposure.instruments else {}
        return self.config.instruments.model_copy(update=overrides)

    def open_study(self, study: StudyConfig) -> SummaryStatisticsFile:
        key = (type(study), study.name)
        with self._lock:
            file = self._files.pop(key, None) or self._open_file(study)
            self._files[key] = file
            if len(self._files) > MAX_OPEN_FILES:
                del self._files[next(iter(self._files))]
        return file

    def _open_file(self, study: StudyConfig) -> SummaryStatisticsFile:
        path = self.directory / study.file
        if not path.is_file():
            raise InputError(f"The file {study.file} of {study.name} does not exist.")
        options = ReadOptions(
            columns=study.columns,
            trait=study.trait,
            build=parse_build(study.build) if study.build else None,
            side="outcome" if isinstance(study, OutcomeConfig) else "exposure",
            n=study.n,
            case_count=study.cases if isinstance(study, OutcomeConfig) else None,
        )
        return open_summary_statistics(path, options, self.cache_directory)

    def describe_exposure(self, exposure: ExposureConfig) -> ExposureStudy:
        names = " ".join(filter(None, [exposure.name, exposure.gene, exposure.label]))
        is_soluble_receptor = exposure.kind == "protein" and is_receptor(names)
        return ExposureStudy.model_validate(
            self._describe_study(exposure)
            | {
                "kind": exposure.kind,
                "gene": exposure.gene_name,
                "is_locus_chosen": bool(exposure.gene or exposure.region),
                "inhibition_effect": exposure.inhibition_effect,
                "is_soluble_receptor": (
                    is_soluble_receptor if exposure.soluble_receptor is None else exposure.soluble_receptor
                ),
                "protein_altering_variants": exposure.protein_altering_variants,
            }
        )

    def describe_outcome(self, outcome: OutcomeConfig) -> OutcomeStudy:
        fields = self._describe_study(outcome) | {"higher_is_worse": outcome.higher_is_worse}
        if outcome.kind == "number":
            fields["scale"] = "sd" if fields["unit"] == "SD" else "unit"
            fields["smallest_effect"] = outcome.smallest_effect or SMALLEST_EFFECT_SD * (
                fields["trait_sd"] or 1
            )
            return OutcomeStudy(**fields)
        case_count = outcome.cases or self.open_study(outcome).layout.case_count
        fields |= {"unit": None, "trait_sd": None, "higher_is_worse": outcome.higher_is_worse is not False}
        return OutcomeStudy(
            **fields,
            scale="log_odds",
            case_count=round(case_count) if case_count else None,
            smallest_effect=math.log(outcome.smallest_effect or SMALLEST_ODDS_RATIO),
        )

    def convert_outcome(self, outcome: OutcomeConfig, rows: Associations) -> Associations:
        """Return `rows` as log odds if `outcome` is binary and was analysed by a linear model."""
        layout = self.open_study(outcome).layout
        is_linear = layout.is_linear_binary or (layout.implied_trait_sd or math.inf) < MAX_LINEAR_BINARY_SD
        if outcome.kind == "number" or not is_linear or "ratio" in layout.columns:
            return rows
        if not (layout.n and layout.case_count):
            raise InputError(
                f"The effects in {Path(outcome.file).name} come from a linear model. To convert them to log "
                f"odds, give {outcome.name} its `n` and `cases`."
            )
        return rows.convert_to_log_odds(layout.case_count / layout.n)

    def _describe_study(self, study: StudyConfig) -> dict[str, Any]:
        layout = self.open_study(study).layout
        n, trait_sd = study.n or layout.n, layout.implied_trait_sd
        is_standardised = (
            layout.format_name in STANDARDISED_FORMATS or MIN_UNIT_SD < (trait_sd or 0) < MAX_UNIT_SD
        )
        unit = study.unit or ("SD" if is_standardised else None)
        return study.model_dump(include={"name", "citation", "ancestry", "cohorts"}) | {
            "unit": unit,
            "trait_sd": 1.0 if unit == "SD" else trait_sd,
            "label": study.label or study.name,
            "file": Path(study.file).name,
            "n": round(n) if n else None,
            "effect_allele_column": layout.columns.get("effect_allele"),
        }

    def read_exposure(self, exposure: ExposureConfig) -> ExposureVariants:
        file, log = self.open_study(exposure), ExclusionLog()
        region = self._get_named_region(exposure)
        if region and file.layout.has_positions:
            variants = file.read_region(region, log)
            if not len(variants):
                raise InputError(
                    f"{Path(exposure.file).name} has no usable variant in {region}, the locus of "
                    f"{exposure.name}. Check that the region, the gene table and the file "
                    "are on one genome build."
                )
            return ExposureVariants(variants, True, False, log)
        extent = file.get_extent()
        if not extent or _is_one_locus(extent):
            return ExposureVariants(file.read_all(log), True, False, log)
        if exposure.gene_name:
            raise InputError(
                f"{Path(exposure.file).name} covers more than one locus, and the position of "
                f"{exposure.gene_name} is unknown, so its cis variants cannot be chosen. Give the exposure a "
                "`region`, or add `[genes]`."
            )
        if file.row_count <= MAX_INSTRUMENTS and is_instrument_list(file.read_all(ExclusionLog())):
            return ExposureVariants(file.read_all(log), False, True, log)
        significant = file.read_significant(self.get_instrument_config(exposure).p, log)
        return ExposureVariants(significant, False, False, log)

    def _get_named_region(self, exposure: ExposureConfig) -> Region | None:
        """Return the configured region, or else the window around the exposure's gene."""
        if exposure.region:
            return parse_region(exposure.region)
        if not (self.genes and self.config.genes and exposure.gene_name):
            return None
        gene = self.genes.find_gene(exposure.gene_name) or self.genes.find_gene(exposure.trait or "")
        if gene is None:
            return None
        gene_build, file_build = self.config.genes.build, self.open_study(exposure).layout.build
        located: Region | None = gene.region
        if gene_build and file_build:
            located = convert_region(gene.region, parse_build(gene_build), file_build, self.chain)
        window = self.get_instrument_config(exposure).window_kb * 1000
        return located and located.expand(window)

    def find_neighbours(self, exposure: ExposureConfig, region: Region | None) -> Iterator[ExposureConfig]:
        """Yield the other genes' proteins and transcripts whose loci may overlap `region`."""
        for other in self.config.exposures:
            if not other.is_gene_product or other is exposure or _is_same_gene(exposure, other):
                continue
            locus = self._loci.get(other.name)
            if region is None or locus is None or region.expand(BUILD_OFFSET_ALLOWANCE).overlaps(locus):
                yield other

    @cached_property
    def _loci(self) -> dict[str, Region]:
        """Each gene product's locus, where known. It is stored, since finding it may open every file."""
        path = self.cache_directory / "loci.json"
        with suppress(OSError, ValueError, KeyError, InputError):
            stored = json.loads(path.read_bytes())[self.fingerprint]
            return {name: parse_region(text) for name, text in stored.items()}
        loci = {}
        for exposure in filter(lambda exposure: exposure.is_gene_product, self.config.exposures):
            with suppress(InputError):
                region = self._get_named_region(exposure)
                extent = [region] if region else self.open_study(exposure).get_extent()
                if _is_one_locus(extent):
                    loci[exposure.name] = extent[0]
        write_atomically(path, json.dumps({self.fingerprint: {name: str(loci[name]) for name in loci}}))
        return loci


def _is_one_locus(extent: list[Region]) -> bool:
    return len(extent) == 1 and extent[0].end - extent[0].start <= MAX_LOCUS_LENGTH


def _is_same_gene(first: ExposureConfig, second: ExposureConfig) -> bool:
    """Whether one's gene name is the other's, or is part of it, as `PCSK9` is of `PCSK9_liver`."""
    if first.trait and first.trait == second.trait and first.trait.startswith("ENSG"):
        return True
    words = [set(re.split(r"[\s_.]+", (study.gene or study.name).casefold())) for study in (first, second)]
    return words[0] <= words[1] or words[1] <= words[0]
