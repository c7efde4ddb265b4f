"""The tools that analyse one exposure against one outcome, and the intermediate arrays that they share."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from evidence.errors import InputError, describe_error
from evidence.genomics.associations import Associations, ExclusionLog
from evidence.genomics.harmonisation import Harmonised, harmonise_associations
from evidence.genomics.regions import Region
from evidence.results import two_sample as results
from evidence.results.common import Result
from evidence.stats import p_values
from evidence.two_sample import colocalisation, estimates, instruments
from evidence.two_sample.collection.config import ExposureConfig, OutcomeConfig
from evidence.two_sample.collection.store import ExposureVariants, StudyCollection, get_span
from evidence.two_sample.instruments import Selection
from evidence.two_sample.proxies import PROXY_WINDOW, Proxy, find_proxy
from evidence.typing import Floats, Ints

MHC_CHROMOSOME, MHC_START, MHC_END = "6", 25_000_000, 34_000_000
"""The extended MHC, with a margin that covers both GRCh37 and GRCh38."""
MIN_TAG_Z_RATIO = 0.9
"""A shared variant with this fraction of a missing variant's |z| makes a proxy unnecessary."""
MIN_OUTCOME_SIGNAL_PROBABILITY = 0.1
"""Below this PP.H3 + PP.H4 there is no outcome signal to fine-map, or to attribute to another exposure."""
MAX_FINE_MAPPED_VARIANTS = 1500
MAX_PLOTTED_VARIANTS = 1500


@dataclass(frozen=True)
class LdSubset:
    """The shared variants (`rows`) that the LD reference covers, and their signed correlations."""

    rows: Ints
    r: Floats


@dataclass(frozen=True)
class ChosenInstruments:
    result: results.Instruments
    ld: Floats | None


class PairAnalysis:
    """`source` holds the exposure's rows if they have been read already, as for another outcome."""

    def __init__(
        self,
        collection: StudyCollection,
        exposure: ExposureConfig,
        outcome: OutcomeConfig,
        source: ExposureVariants | None = None,
    ) -> None:
        self._collection, self._exposure_config, self._outcome_config = collection, exposure, outcome
        self._settings = collection.get_instrument_config(exposure)
        self._log = ExclusionLog()
        self.studies = results.StudyPair(
            exposure=collection.describe_exposure(exposure), outcome=collection.describe_outcome(outcome)
        )
        self.source = source or collection.read_exposure(exposure)

    def list_tools(self) -> dict[str, Callable[[], Result | None]]:
        """Return the tools behind `PairEvidence`, by field name, in the order in which they run."""
        return {
            "studies": lambda: self.studies,
            "harmonisation": self.report_harmonisation,
            "instruments": lambda: self._instruments.result,
            "mr": self.estimate_effect,
            "directionality": self.assess_directionality,
            "coloc": lambda: self._coloc,
            "coloc_susie": self.colocalise_signals,
            "other_exposures": self.compare_other_exposures,
        }

    def collect_evidence(self) -> results.PairEvidence:
        """Run every tool. A tool that fails is named in `failures`."""
        values, failures = {}, {}
        for name, tool in self.list_tools().items():
            try:
                values[name] = tool()
            except Exception as error:
                failures[name] = describe_error(error)
                if name == "harmonisation":
                    break
        return results.PairEvidence.model_validate(values | {"failures": failures})

    @cached_property
    def _harmonised(self) -> Harmonised:
        variants, chain = self.source.variants, self._collection.chain
        candidates = self._collection.open_study(self._outcome_config).read_matching(
            variants, self._log, chain
        )
        candidates = self._collection.convert_outcome(self._outcome_config, candidates)
        same_strand = self._collection.config.same_strand
        return harmonise_associations(
            variants, candidates, self._log, same_strand=same_strand, keep_ambiguous=True, chain=chain
        )

    @cached_property
    def _exposure(self) -> Associations:
        """The shared variants, with the outcome study's positions if the exposure's has none."""
        shared, outcome = (
            self.source.variants.select(self._harmonised.reference_indices),
            self._harmonised.other,
        )
        if shared.position.any():
            return shared
        return replace(shared, chromosome=outcome.chromosome, position=outcome.position, build=outcome.build)

    @cached_property
    def _is_cis(self) -> bool:
        if not self.source.is_locus:
            return False
        has_several_loci = self._exposure.position.any() and get_span(self._exposure) is None
        if self._exposure_config.gene_name is None:
            return not (has_several_loci or (self._is_supplied and not self._exposure.position.any()))
        if has_several_loci and not self.source.variants.position.any():
            raise InputError(
                f"The variants of {self.studies.exposure.file} lie at several loci, and the file has no "
                "positions by which to choose the cis variants. Add positions, or keep only the cis variants."
            )
        return True

    @cached_property
    def _is_supplied(self) -> bool:
        """Whether the file's author has already chosen independent instruments."""
        if self._settings.method != "auto":
            return self._settings.method == "supplied"
        if self._exposure_config.gene_name or get_span(self._exposure):
            return False
        is_one_table = (
            self._exposure_config.file == self._outcome_config.file and not self._exposure.position.any()
        )
        is_unlocated_list = self.source.is_locus and instruments.is_instrument_list(self._exposure)
        return self.source.is_instrument_list or is_unlocated_list or is_one_table

    def report_harmonisation(self) -> results.Harmonisation:
        region = get_span(self._exposure) if self._is_cis else None
        concordance = self._harmonised.frequency_concordance
        return results.Harmonisation(
            scope="cis" if self._is_cis else "genome_wide",
            region=str(region) if region else None,
            build=self._exposure.build,
            exposure_variant_count=len(self.source.variants),
            shared_variant_count=len(self._exposure),
            matched_by=" or ".join(np.unique(self._harmonised.matched_by)).replace("rsid", "rsID")
            or "nothing",
            frequency_correlation=concordance.correlation if concordance else None,
            excluded=dict(self.source.log.counts + self._log.counts),
            warnings=[*self.source.log.warnings, *self._log.warnings],
        )

    @cached_property
    def _instruments(self) -> ChosenInstruments:
        p = self._settings.p
        p = instruments.choose_list_threshold(self.source.variants, p) if self._is_supplied else p
        min_z = p_values.compute_normal_z(p)
        is_usable = self._harmonised.is_sign_known
        is_fine_mapped = self._settings.method == "fine_map" and self._is_cis
        rows: Ints = np.flatnonzero(is_usable & (np.abs(self._exposure.z) >= min_z))
        if is_fine_mapped and len(rows):
            fine_map = self._fine_map(with_outcome=False)
            rows = fine_map.rows[[signal.lead for signal in fine_map.maps[0].credible_sets]]
        proxies = {} if is_fine_mapped else self._find_proxies(float(min_z), self._exposure.select(rows))
        candidates = self._exposure.select(rows)
        if proxies:
            candidates = Associations.concatenate(
                [candidates, self.source.variants.select(np.array([*proxies]))]
            )
        outcome = self._harmonised.other.select(rows)
        by = np.append(outcome.beta, [proxy.beta for proxy in proxies.values()])
        se_y = np.append(outcome.se, [proxy.se for proxy in proxies.values()])
        method, r2_threshold, selection = self._select_instruments(candidates)
        if len(selection.indices) > instruments.MAX_INSTRUMENTS:
            raise InputError(
                f"{len(selection.indices):,} instruments is past the limit of "
                f"{instruments.MAX_INSTRUMENTS:,}. Lower `instruments.p`."
            )
        row_proxies = [None] * len(rows) + list(proxies.values())
        variants = [
            _describe_variant(candidates, row, float(by[row]), float(se_y[row]), row_proxies[row])
            for row in selection.indices.tolist()
        ]
        source = self.source.variants
        lead = int(np.abs(source.z).argmax()) if len(source) else None
        result = results.Instruments.model_validate(
            {
                "variants": variants,
                "method": method,
                "p_threshold": p,
                "r2_threshold": r2_threshold,
                "is_correlated": selection.ld is not None,
                "lead": None if lead is None else str(source.variant[lead]),
                "lead_z": None if lead is None else float(source.z[lead]),
                "mhc_count": sum(map(_is_in_mhc, variants)),
            }
        )
        return ChosenInstruments(result, selection.ld)

    def _select_instruments(self, candidates: Associations) -> tuple[str, float | None, Selection]:
        """Return the method's name, its r² threshold if it has one, and its selection."""
        order, chain = instruments.sort_by_strength(candidates), self._collection.chain
        reference = self._collection.get_ld_reference(self._exposure_config)
        if self._is_cis:
            is_preselected = self._is_supplied or self._settings.method == "fine_map"
            max_r2 = 1.0 if is_preselected else self._settings.r2 or instruments.CIS_R2
            if (
                reference
                and len(order)
                and (selection := instruments.clump_locus(candidates, reference, max_r2, chain))
            ):
                if is_preselected:
                    return "supplied" if self._is_supplied else "fine_mapping", None, selection
                is_signed = selection.ld is not None or len(selection.indices) == 1
                return "ld_clumping", max_r2 if is_signed else instruments.INDEPENDENT_R2, selection
            if not self._is_supplied:
                return "lead_variant", None, Selection(order[:1])
        if self._is_supplied or not len(order):
            return "supplied", None, Selection(order)
        if reference:
            max_r2 = min(self._settings.r2 or instruments.INDEPENDENT_R2, instruments.MAX_UNCORRECTED_R2)
            return "ld_clumping", max_r2, instruments.clump_genome(candidates, reference, max_r2, chain)
        located = order[candidates.position[order] > 0]
        kept = instruments.clump_by_distance(candidates.locus, located, instruments.CLUMP_DISTANCE)
        return "distance_clumping", None, Selection(kept)

    def _find_proxies(self, min_z: float, shared: Associations) -> dict[int, Proxy]:
        """Return proxies, by row of the exposure, for lead variants that no shared variant tags."""
        reference, source = self._collection.get_ld_reference(self._exposure_config), self.source.variants
        outcome = self._collection.open_study(self._outcome_config)
        if reference is None or not outcome.layout.has_positions:
            return {}
        order = instruments.sort_by_strength(source)
        order = order[(np.abs(source.z[order]) >= min_z) & (source.position[order] > 0)]
        if not self._is_supplied:
            order = instruments.clump_by_distance(source.locus, order, PROXY_WINDOW)
        proxies = {}

        def read_outcome(region: Region) -> Associations:
            return self._collection.convert_outcome(
                self._outcome_config, outcome.read_region(region, ExclusionLog())
            )

        for row in order[~np.isin(source.variant[order], shared.variant)].tolist():
            is_near = (shared.chromosome == source.chromosome[row]) & (
                np.abs(shared.position - source.position[row]) <= PROXY_WINDOW
            )
            is_tagged = np.abs(shared.z[is_near]).max(initial=0) >= MIN_TAG_Z_RATIO * abs(source.z[row])
            if not is_tagged and (
                proxy := find_proxy(source.select(np.array([row])), read_outcome, reference)
            ):
                proxies[row] = proxy
        return proxies

    def estimate_effect(self) -> results.MrEstimates | None:
        chosen = self._instruments
        if not chosen.result.variants:
            return None
        return estimates.estimate_effect(chosen.result, self.studies.outcome, chosen.ld)

    def assess_directionality(self) -> results.Directionality | None:
        chosen = self._instruments
        if not chosen.result.variants:
            return None
        return estimates.assess_directionality(chosen.result, self.studies, chosen.ld)

    @cached_property
    def _coloc(self) -> results.RegionalColocalisation | None:
        if not self._is_cis or self._is_supplied:
            return None
        return colocalisation.colocalise_locus(self._exposure, self._harmonised.other, self.studies)

    @property
    def _has_outcome_signal(self) -> bool:
        return self._coloc is not None and self._coloc.h3 + self._coloc.h4 >= MIN_OUTCOME_SIGNAL_PROBABILITY

    @cached_property
    def _ld_subset(self) -> LdSubset | None:
        """Of a large locus, the variants most strongly associated with either trait."""
        reference = self._collection.get_ld_reference(self._exposure_config)
        if reference is None:
            return None
        strength = np.maximum(np.abs(self._exposure.z), np.abs(self._harmonised.other.z))
        order = np.argsort(-strength, kind="stable")
        rows = np.sort(order[self._harmonised.is_sign_known[order]][:MAX_FINE_MAPPED_VARIANTS])
        ld = reference.get_ld(self._exposure.select(rows), ExclusionLog(), self._collection.chain)
        is_usable = ld.is_signed and len(ld.indices) >= colocalisation.MIN_VARIANTS
        return LdSubset(rows[ld.indices], ld.r) if is_usable else None

    def _fine_map(self, *, with_outcome: bool) -> colocalisation.JointFineMap:
        """Rows of the result are rows of the shared variants."""
        if (subset := self._ld_subset) is None:
            raise InputError(
                f"Fine-mapping needs signed LD for at least {colocalisation.MIN_VARIANTS} shared variants. "
                "Add `[ld]`, or choose another `instruments.method`."
            )
        traits = [(self._exposure, self.studies.exposure.n), (self._harmonised.other, self.studies.outcome.n)]
        return colocalisation.fine_map_traits(traits if with_outcome else traits[:1], subset.rows, subset.r)

    def colocalise_signals(self) -> results.SusieColocalisation | None:
        if not self._has_outcome_signal or self._ld_subset is None:
            return None
        return colocalisation.colocalise_signals(
            self._exposure, self._harmonised.other, self._fine_map(with_outcome=True)
        )

    def compare_other_exposures(self) -> results.OtherExposures | None:
        if not self._has_outcome_signal:
            return None
        compared, failed = [], {}
        for other in self._collection.find_neighbours(self._exposure_config, get_span(self._exposure)):
            try:
                if comparison := self._compare_exposure(other):
                    compared.append(comparison)
            except InputError as error:
                failed[other.name] = str(error)
        return results.OtherExposures(exposures=sorted(compared, key=lambda other: -other.h4), failed=failed)

    def _compare_exposure(self, other: ExposureConfig) -> results.OtherExposure | None:
        """Colocalise `other` with the outcome at this locus, if it covers the outcome's signal."""
        outcome, log, chain = self._harmonised.other, ExclusionLog(), self._collection.chain
        candidates = self._collection.open_study(other).read_matching(outcome, log, chain)
        if len(candidates) < colocalisation.MIN_VARIANTS:
            return None
        matched = harmonise_associations(outcome, candidates, log, keep_ambiguous=True, chain=chain)
        studies = results.StudyPair(
            exposure=self._collection.describe_exposure(other), outcome=self.studies.outcome
        )
        result = colocalisation.colocalise_locus(
            matched.other, outcome.select(matched.reference_indices), studies
        )
        if (
            result is None
            or abs(result.outcome_lead_z) < instruments.MIN_COVERED_Z_RATIO * np.abs(outcome.z).max()
        ):
            return None
        lead_z = float(np.abs(matched.other.z).max())
        return results.OtherExposure(
            name=other.name,
            kind=other.kind,
            lead_z=lead_z,
            has_instrument=bool(
                lead_z >= p_values.compute_normal_z(self._collection.get_instrument_config(other).p)
            ),
            h3=result.h3,
            h4=result.h4,
        )

    def get_plot_data(self) -> results.RegionalPlotData | None:
        if self._coloc is None:
            return None
        exposure, outcome = self._exposure, self._harmonised.other
        lead = int(np.abs(exposure.z).argmax())
        r2 = np.full(len(exposure), np.nan)
        with suppress(InputError):
            if (subset := self._ld_subset) and lead in subset.rows:
                r2[subset.rows] = subset.r[np.flatnonzero(subset.rows == lead)[0]] ** 2
        is_located = exposure.position > 0
        strength = np.maximum(np.abs(exposure.z), np.abs(outcome.z))
        order = np.argsort(-strength, kind="stable")
        rows = np.sort((order[is_located[order]] if is_located.any() else order)[:MAX_PLOTTED_VARIANTS])
        region = get_span(exposure)
        return results.RegionalPlotData(
            chromosome=region.chromosome if region else None,
            build=exposure.build,
            lead=str(exposure.variant[lead]),
            variant=exposure.variant[rows].tolist(),
            position=exposure.position[rows].tolist() if region else None,
            r2=[None if np.isnan(value) else value for value in r2[rows].round(2).tolist()],
            exposure=p_values.compute_normal_neg_log10_p(exposure.z[rows]).round(2).tolist(),
            outcome=p_values.compute_normal_neg_log10_p(outcome.z[rows]).round(2).tolist(),
            genes=self._list_genes(),
        )

    def _list_genes(self) -> list[results.GeneSpan]:
        """Genes are left out where the builds are known to differ, since they would be drawn in the wrong
        place.
        """
        region, table, config = (
            get_span(self._exposure),
            self._collection.genes,
            self._collection.config.genes,
        )
        if not (region and table and config) or len({config.build, self._exposure.build} - {None}) > 1:
            return []
        return [
            results.GeneSpan(symbol=gene.symbol, start=gene.region.start, end=gene.region.end)
            for gene in table.list_genes(region)
            if gene.is_protein_coding and gene.symbol
        ]


def _describe_variant(
    exposure: Associations, row: int, outcome_beta: float, outcome_se: float, proxy: Proxy | None
) -> results.InstrumentVariant:
    frequency = float(exposure.frequency[row])
    return results.InstrumentVariant(
        variant=str(exposure.variant[row]),
        chromosome=str(exposure.chromosome[row]) or None,
        position=int(exposure.position[row]) or None,
        effect_allele=str(exposure.effect_allele[row]) or None,
        other_allele=str(exposure.other_allele[row]) or None,
        frequency=None if np.isnan(frequency) else frequency,
        exposure_beta=float(exposure.beta[row]),
        exposure_se=float(exposure.se[row]),
        outcome_beta=outcome_beta,
        outcome_se=outcome_se,
        proxy=proxy.variant if proxy else None,
        proxy_r2=proxy.r2 if proxy else None,
    )


def _is_in_mhc(variant: results.InstrumentVariant) -> bool:
    return variant.chromosome == MHC_CHROMOSOME and MHC_START <= (variant.position or 0) <= MHC_END
