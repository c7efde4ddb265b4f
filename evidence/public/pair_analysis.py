"""The tools that analyse an exposure's credible sets against rows of an outcome's file."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evidence.errors import InputError
from evidence.genomics.associations import Associations, ExclusionLog, create_associations
from evidence.genomics.harmonisation import AlleleMismatchError, Harmonised, harmonise_associations
from evidence.genomics.regions import Region
from evidence.public import instruments
from evidence.public.outcome import describe_study, read_outcome
from evidence.results import two_sample as results
from evidence.results.common import Estimate, Result
from evidence.results.public import CredibleSet, CredibleSets, CredibleSetVariant, FileSlice, GwasStudy
from evidence.results.public_analysis import CredibleSetColocalisation, ResolvedNames, Signal, Signals
from evidence.sources import tabix
from evidence.stats import coloc
from evidence.stats.mr import estimate_wald_ratio
from evidence.two_sample import estimates
from evidence.two_sample.colocalisation import MIN_VARIANTS, choose_prior_sd
from evidence.two_sample.pair_analysis import MHC_CHROMOSOME, MHC_END, MHC_START
from evidence.two_sample.receptors import is_receptor

MAX_FREQUENCY_DIFFERENCE = 0.3
"""A larger difference between the studies suggests that one of them has the alleles reversed."""
MIN_COVERED_PROBABILITY = 0.5
MIN_COLOCALISATION_FLANK = 100_000
EXPOSURE_LOG_BAYES_FACTOR = 50.0
"""Of the credible set as a whole. Any large value rules out the hypotheses with no exposure signal."""
PROTEIN_ALTERING_TERMS = ("missense", "inframe", "protein_altering", "protein altering", "stop", "frameshift")
MHC = tabix.Region(MHC_CHROMOSOME, MHC_START, MHC_END)


@dataclass(frozen=True)
class Match:
    """A credible set, one of its variants, and that variant's row of the harmonised outcome."""

    credible_set: CredibleSet
    variant: CredibleSetVariant
    row: int


def get_variant_name(credible_set: CredibleSet, variant: CredibleSetVariant) -> str:
    return credible_set.lead_rsids[0] if variant.is_lead and credible_set.lead_rsids else variant.id


def create_variant_table(variants: Sequence[CredibleSetVariant], **values: object) -> Associations:
    """Return the sites and alleles of `variants`, with the alternate allele as the effect allele."""
    return create_associations(
        len(variants),
        name=[variant.id for variant in variants],
        effect_allele=[variant.alternate_allele for variant in variants],
        other_allele=[variant.reference_allele for variant in variants],
        reference_allele=[variant.reference_allele for variant in variants],
        frequency=[variant.alternate_allele_frequency or np.nan for variant in variants],
        source="Open Targets",
        **values,
    )


class PublicPairAnalysis:
    """`loci` must have a candidate set, and `file_slice` holds the rows of `instruments.list_regions`."""

    def __init__(
        self, names: ResolvedNames, loci: CredibleSets, outcome_study: GwasStudy, file_slice: FileSlice
    ) -> None:
        assert names.disease is not None
        self._names, self._loci, self._log = names, loci, ExclusionLog()
        self._is_cis = names.exposure.kind == "protein"
        self._candidate_sets = instruments.select_candidate_sets(loci, self._is_cis)
        self._exposure_studies = {study.id: study for study in loci.studies}
        row_log = ExclusionLog()
        self._outcome = read_outcome(file_slice, outcome_study, names.disease, row_log)
        self._log.warnings += row_log.warnings
        if file_slice.rows and not len(self._outcome.rows):
            self._log.warn(f"No row of {outcome_study.id} was usable: {row_log.format_counts()}.")

    def list_tools(self) -> dict[str, Callable[[], Result | None]]:
        return {
            "harmonisation": self.report_harmonisation,
            "studies": lambda: self._studies,
            "instruments": lambda: self._instruments,
            "mr": self.estimate_effect,
            "directionality": self.assess_directionality,
            "signals": self.list_signals,
            "set_coloc": self.colocalise_set,
        }

    @cached_property
    def _variants(self) -> list[CredibleSetVariant]:
        """Each variant in the regions that were read, once."""
        regions = instruments.list_regions(self._loci, self._is_cis)
        credible_sets = self._candidate_sets + self._loci.credible_sets * self._is_cis
        variants: dict[str, CredibleSetVariant] = {}
        for variant in (variant for each in credible_sets for variant in each.variants):
            if any(instruments.is_in_region(variant, region) for region in regions):
                variants.setdefault(variant.id, variant)
        return list(variants.values())

    @cached_property
    def _harmonised(self) -> Harmonised:
        """Both sources give alleles on the forward strand of GRCh38."""
        table = create_variant_table(
            self._variants,
            chromosome=[variant.chromosome for variant in self._variants],
            position=[variant.position for variant in self._variants],
            build="GRCh38",
        )
        try:
            return harmonise_associations(table, self._outcome.rows, self._log, same_strand=True)
        except AlleleMismatchError as error:
            raise InputError(
                f"Allele frequencies in Open Targets and {self._outcome.study.file} contradict their allele "
                "labels, so the signs cannot be trusted."
            ) from error

    @cached_property
    def _rows_by_id(self) -> dict[str, int]:
        rows = {}
        for row, index in enumerate(self._harmonised.reference_indices.tolist()):
            variant = self._variants[index]
            difference = (variant.alternate_allele_frequency or np.nan) - self._harmonised.other.frequency[
                row
            ]
            if abs(difference) > MAX_FREQUENCY_DIFFERENCE:
                self._log.exclude([variant.id], "with allele frequencies that differ between the studies")
            else:
                rows[variant.id] = row
        return rows

    def _find_match(self, credible_set: CredibleSet) -> Match | None:
        for variant in instruments.list_usable_variants(credible_set):
            if variant.id in self._rows_by_id:
                return Match(credible_set, variant, self._rows_by_id[variant.id])
        return None

    @cached_property
    def _matches(self) -> list[Match]:
        matches = [match for each in self._candidate_sets if (match := self._find_match(each))]
        return matches[:1] if self._is_cis else matches

    def report_harmonisation(self) -> results.Harmonisation:
        shared_count, concordance = len(self._rows_by_id), self._harmonised.frequency_concordance
        warnings = list(self._log.warnings)
        if count := sum(map(instruments.has_conflicting_signs, self._variants)):
            warnings.append(f"Variants not used because their two effects differ in sign: {count:,}.")
        return results.Harmonisation(
            scope="cis" if self._is_cis else "genome_wide",
            region=str(self._region) if self._is_cis else None,
            build="GRCh38",
            exposure_variant_count=len(self._variants),
            shared_variant_count=shared_count,
            matched_by="position and alleles",
            frequency_correlation=concordance.correlation if concordance else None,
            excluded=dict(self._log.counts),
            warnings=warnings,
        )

    @property
    def _region(self) -> Region:
        return Region(*instruments.get_colocalisation_region(self._candidate_sets))

    @cached_property
    def _studies(self) -> results.StudyPair:
        credible_set = self._matches[0].credible_set if self._matches else self._candidate_sets[0]
        name = self._names.exposure_name
        study = describe_study(self._exposure_studies[credible_set.study_id], name)
        altering = [
            get_variant_name(match.credible_set, match.variant)
            for match in self._matches
            if any(term in (match.variant.consequence or "") for term in PROTEIN_ALTERING_TERMS)
        ]
        exposure = results.ExposureStudy(
            **study.model_dump(exclude={"unit", "trait_sd"}),
            unit="SD",
            trait_sd=1,
            kind=self._names.exposure.kind,
            gene=name if self._is_cis else None,
            is_soluble_receptor=self._is_cis
            and (is_receptor(name) or self._names.exposure.name.lower().endswith("receptor")),
            protein_altering_variants=altering,
        )
        return results.StudyPair(exposure=exposure, outcome=self._outcome.study)

    def _describe_match(self, match: Match) -> results.InstrumentVariant:
        variant, outcome = match.variant, self._harmonised.other
        beta, se = instruments.get_effect(variant)
        return results.InstrumentVariant(
            variant=get_variant_name(match.credible_set, variant),
            chromosome=variant.chromosome,
            position=variant.position,
            effect_allele=variant.alternate_allele,
            other_allele=variant.reference_allele,
            frequency=variant.alternate_allele_frequency,
            exposure_beta=beta,
            exposure_se=se,
            outcome_beta=float(outcome.beta[match.row]),
            outcome_se=float(outcome.se[match.row]),
        )

    @cached_property
    def _instruments(self) -> results.Instruments:
        lead = instruments.list_usable_variants(self._candidate_sets[0])[0]
        beta, se = instruments.get_effect(lead)
        return results.Instruments(
            variants=[self._describe_match(match) for match in self._matches],
            method="lead_variant" if self._is_cis else "distance_clumping",
            p_threshold=instruments.P_THRESHOLD,
            lead=get_variant_name(self._candidate_sets[0], lead),
            lead_z=beta / se,
            mhc_count=sum(instruments.is_in_region(match.variant, MHC) for match in self._matches),
        )

    def estimate_effect(self) -> results.MrEstimates | None:
        return estimates.estimate_effect(self._instruments, self._outcome.study) if self._matches else None

    def assess_directionality(self) -> results.Directionality | None:
        return estimates.assess_directionality(self._instruments, self._studies) if self._matches else None

    def list_signals(self) -> Signals:
        credible_sets = self._loci.credible_sets if self._is_cis else self._candidate_sets
        usable_sets = filter(instruments.list_usable_variants, credible_sets)
        return Signals(signals=[self._describe_signal(credible_set) for credible_set in usable_sets])

    def _describe_signal(self, credible_set: CredibleSet) -> Signal:
        match, study = self._find_match(credible_set), self._outcome.study
        variant = match.variant if match else instruments.list_usable_variants(credible_set)[0]
        beta, se = instruments.get_effect(variant)
        wald_ratio = None
        if match:
            row = self._describe_match(match)
            ratio = estimate_wald_ratio(bx=beta, se_x=se, by=row.outcome_beta, se_y=row.outcome_se)
            wald_ratio = Estimate(
                beta=ratio.beta, se=ratio.se, n=study.n or 0, outcome=study.name, scale=study.scale
            )
        biosample = self._exposure_studies[credible_set.study_id].biosample
        conflicting_ids = {
            other.study_id
            for other in self._loci.credible_sets
            if other.study_id != credible_set.study_id
            and self._exposure_studies[other.study_id].biosample == biosample
            and any(v.id == variant.id and (v.rescaled_beta or 0) * beta < 0 for v in other.variants)
        }
        return Signal(
            credible_set_id=credible_set.id,
            study_id=credible_set.study_id,
            variant=get_variant_name(credible_set, variant),
            is_instrument=match in self._matches,
            exposure_beta=beta,
            exposure_se=se,
            has_reported_sign=bool(variant.reported_beta),
            conflicting_study_ids=sorted(conflicting_ids),
            wald_ratio=wald_ratio,
        )

    def colocalise_set(self) -> CredibleSetColocalisation | None:
        """Return None unless the outcome's rows cover the instrument's credible set and its flanks."""
        if not (self._is_cis and self._matches):
            return None
        match, region, rows = self._matches[0], self._region, self._outcome.rows
        is_in_region = rows.is_in_region(region)
        probabilities = np.zeros(len(rows))
        for variant in match.credible_set.variants:
            if variant.id in self._rows_by_id:
                index = self._harmonised.other_indices[self._rows_by_id[variant.id]]
                probabilities[index] = variant.posterior_probability
        rows, probabilities = rows.select(is_in_region), probabilities[is_in_region]
        flank = min(match.variant.position - region.start, region.end - match.variant.position)
        covered_probability = float(probabilities.sum())
        if (
            len(rows) < MIN_VARIANTS
            or covered_probability < MIN_COVERED_PROBABILITY
            or flank < min(MIN_COLOCALISATION_FLANK, match.variant.position - 1)
        ):
            return None
        with np.errstate(divide="ignore"):
            first = np.log(probabilities) + EXPOSURE_LOG_BAYES_FACTOR
        prior_sd = choose_prior_sd(rows, self._outcome.study)
        second = coloc.compute_log_bayes_factors(beta=rows.beta, se=rows.se, prior_sd=prior_sd)
        priors = coloc.DEFAULT_PRIORS.adjust_for_variant_count(len(rows))
        result = coloc.colocalise_traits(first, second, priors)
        return CredibleSetColocalisation(
            h3=result.h3,
            h4=result.h4,
            h4_sceptical=result.h4 / (10 - 9 * result.h4),
            p12=priors.p12,
            variant_count=len(rows),
            covered_probability=covered_probability,
            outcome_lead=str(rows.variant[second.argmax()]),
        )
