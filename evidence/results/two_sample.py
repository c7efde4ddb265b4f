"""The results of the tools that analyse summary statistics.

Effects keep each study's own units and sign: outcome units, or log odds, per unit of the exposure.
"""

from typing import Literal

from evidence.results.common import Estimate, ExposureKind, Result, Scale


class Study(Result, frozen=True):
    """One GWAS. `file` is a file name or an accession, never a path. `trait_sd` is in `unit`."""

    name: str
    label: str
    file: str
    citation: str | None = None
    unit: str | None = None
    trait_sd: float | None = None
    n: int | None = None
    ancestry: str | None = None
    cohorts: list[str] = []
    effect_allele_column: str | None = None


class ExposureStudy(Study, frozen=True):
    """`gene` is the gene whose locus is used.

    Where a biomarker weights a gene's variants, `label` names the biomarker, and `inhibition_effect` says
    what inhibiting the gene does to it.
    """

    kind: ExposureKind
    gene: str | None = None
    is_locus_chosen: bool = False
    inhibition_effect: Literal["lowers", "raises"] | None = None
    is_soluble_receptor: bool = False
    protein_altering_variants: list[str] = []


class OutcomeStudy(Study, frozen=True):
    """`smallest_effect` is the smallest effect of interest, on `scale`, per SD of the exposure."""

    scale: Scale
    higher_is_worse: bool | None
    case_count: int | None = None
    smallest_effect: float


class StudyPair(Result, frozen=True):
    exposure: ExposureStudy
    outcome: OutcomeStudy

    @property
    def smallest_effect_per_unit(self) -> float:
        """The smallest effect of interest per unit of the exposure, whose SD is taken as 1 if unknown."""
        return self.outcome.smallest_effect / (self.exposure.trait_sd or 1)


class Harmonisation(Result, frozen=True):
    """How the two studies' variants were matched. `excluded` counts variants by reason."""

    scope: Literal["cis", "genome_wide"]
    region: str | None
    build: str | None
    exposure_variant_count: int
    shared_variant_count: int
    matched_by: str
    frequency_correlation: float | None = None
    excluded: dict[str, int] = {}
    warnings: list[str] = []


class InstrumentVariant(Result, frozen=True):
    """Effects per copy of `effect_allele`. With a `proxy`, the outcome effect is that variant's."""

    variant: str
    chromosome: str | None
    position: int | None
    effect_allele: str | None
    other_allele: str | None
    frequency: float | None
    exposure_beta: float
    exposure_se: float
    outcome_beta: float
    outcome_se: float
    proxy: str | None = None
    proxy_r2: float | None = None

    @property
    def f(self) -> float:
        return (self.exposure_beta / self.exposure_se) ** 2


class Instruments(Result, frozen=True):
    """`variants` are strongest first, and empty if none passes `p_threshold` in both studies.

    `lead` is the exposure's strongest variant, whether or not the outcome study has it.
    """

    variants: list[InstrumentVariant]
    method: Literal["lead_variant", "ld_clumping", "distance_clumping", "fine_mapping", "supplied"]
    p_threshold: float
    r2_threshold: float | None = None
    is_correlated: bool = False
    lead: str | None = None
    lead_z: float | None = None
    mhc_count: int = 0

    @property
    def mean_f(self) -> float:
        return sum(variant.f for variant in self.variants) / len(self.variants)


class Heterogeneity(Result, frozen=True):
    """Cochran's Q."""

    q: float
    df: int
    p: float


class MrEstimates(Result, frozen=True):
    """`primary` is the headline estimate. An estimator that is None has its reason in `not_testable`.

    `lead_wald_ratio` has the first-order standard error, which ignores the exposure's error.
    `leave_one_out` is keyed by the variant left out.
    """

    primary: Estimate
    method: Literal["wald_ratio", "ivw", "correlated_ivw"]
    lead_wald_ratio: Estimate
    egger: Estimate | None = None
    egger_intercept: Estimate | None = None
    weighted_median: Estimate | None = None
    weighted_mode: Estimate | None = None
    outlier_corrected: Estimate | None = None
    outliers: list[str] = []
    heterogeneity: Heterogeneity | None = None
    leave_one_out: dict[str, Estimate] = {}
    not_testable: dict[str, str] = {}


class Directionality(Result, frozen=True):
    """Steiger's test: the variance that the instruments explain in each trait."""

    r2_exposure: float
    r2_outcome: float
    p: float


class RegionalColocalisation(Result, frozen=True):
    """coloc.abf. PP.H4 is at least 0.8 for any p12 from `p12_needed` up, if that is not None.

    `exposure_z_at_outcome_lead` shows whether the exposure has any signal where the outcome's is.
    """

    h0: float
    h1: float
    h2: float
    h3: float
    h4: float
    variants: int
    p1: float
    p2: float
    p12: float
    h4_sceptical: float
    """PP.H4 with p12 ten times lower."""
    p12_needed: float | None
    exposure_prior_sd: float
    outcome_prior_sd: float
    shared_variant: str
    outcome_lead: str
    outcome_lead_z: float
    exposure_z_at_outcome_lead: float


class SignalColocalisation(Result, frozen=True):
    """One pair of credible sets. `sign` is that of the Wald ratio at the exposure's variant."""

    exposure_variant: str
    outcome_variant: str
    h3: float
    h4: float
    sign: Literal[-1, 1]


class SusieColocalisation(Result, frozen=True):
    """coloc-SuSiE. Having no pair of signals is not evidence against colocalisation."""

    variants: int
    excluded: list[str] = []
    """Variants whose effects contradict the LD reference."""
    exposure_signals: list[str]
    outcome_signals: list[str]
    pairs: list[SignalColocalisation]


class OtherExposure(Result, frozen=True):
    """Another gene's protein or transcript, colocalised with the outcome over the same variants."""

    name: str
    kind: ExposureKind
    lead_z: float
    has_instrument: bool
    h3: float
    h4: float


class OtherExposures(Result, frozen=True):
    """`failed` gives the error of each exposure at the locus that could not be compared."""

    exposures: list[OtherExposure]
    failed: dict[str, str] = {}


class GeneSpan(Result, frozen=True):
    symbol: str
    start: int
    end: int


class RegionalPlotData(Result, frozen=True):
    """Equal-length columns, a row per variant. The traits are -log10 p, and `r2` is with `lead`."""

    chromosome: str | None
    build: str | None
    lead: str
    variant: list[str]
    position: list[int] | None
    r2: list[float | None]
    exposure: list[float]
    outcome: list[float]
    genes: list[GeneSpan] = []


class PairEvidence(Result, frozen=True):
    """What the classifier reads of one exposure and one outcome: a field for each tool.

    A field is None if its tool did not apply, or failed with the error in `failures`.
    """

    studies: StudyPair
    harmonisation: Harmonisation | None = None
    instruments: Instruments | None = None
    mr: MrEstimates | None = None
    directionality: Directionality | None = None
    coloc: RegionalColocalisation | None = None
    coloc_susie: SusieColocalisation | None = None
    other_exposures: OtherExposures | None = None
    failures: dict[str, str] = {}


class PairScan(Result, frozen=True):
    """Many pairs: one exposure against every outcome, or a screen."""

    pairs: list[PairEvidence]
