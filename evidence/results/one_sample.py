"""The results of a cohort's tools."""

from typing import Literal

from evidence.results.common import Estimate, OutcomeInfo, Result

OutcomeGroup = Literal["overall", "scan", "shape", "later"]
"""The outcomes in a combined test: all, the baseline image, its shape only, or follow-up only."""


class FittedPriors(Result, frozen=True):
    """The normal scale mixtures fitted to the proteome, in SD of outcome. A weight is a share of proteins.

    Effects are per SD of protein, and direct effects per SD of genotype. `linked_weight` is the share with
    a distinct outcome variant at the locus. `confounding_weights` has a distribution per kind of protein.
    """

    effect_sds: list[float]
    effect_weights: list[float]
    direct_sds: list[float]
    direct_weights: list[float]
    linked_weight: float
    confounding_sds: list[float]
    confounding_weights: dict[str, list[float]]


class Cohort(Result, frozen=True):
    """A summary of the index. `worse_when` is each lab measurement's correlation with the disease.

    `smallest_effect` is the configured smallest effect of interest: a ratio for events, otherwise in SD.
    `outcome_sd` is one SD of the primary outcome, or of its liability, on that outcome's scale.
    """

    people: int
    variants: int
    proteins: int
    primary: str
    outcomes: dict[str, OutcomeInfo]
    covariates: list[str]
    hidden_factors: int
    scans_failed: int | None = None
    worse_when: dict[str, float] = {}
    notes: list[str] = []
    smallest_effect: float | None = None
    outcome_sd: float | None = None
    priors: FittedPriors | None = None


# Checks: computed for every protein with the index, and read by the classifier


class Instrument(Result, frozen=True):
    """The lead cis variant (None if there is none), with `f` and `r2` of all `signals` jointly.

    `is_window_invalid` is true if the gene's cis window is empty, or misses a pQTL that lies near it.
    """

    variant: str | None = None
    effect_allele: str | None = None
    other_allele: str | None = None
    frequency: float | None = None
    effect: Estimate | None = None
    f: float | None = None
    r2: float | None = None
    signals: list[str] = []
    locus: Literal["inferred", "gene_position"] = "inferred"
    min_lead_f: float | None = None
    """The F that the lead variant needs, given the number of variants and molecules searched."""
    is_window_invalid: bool = False


class Confounding(Result, frozen=True):
    """The association with the primary outcome under cumulative adjustment; `joint` adds other proteins.

    `causes` is separate: adjusted for cis signals, covariates and likely causes, but not for latent factors.
    """

    crude: Estimate
    covariates: Estimate
    factors: Estimate
    joint: Estimate
    causes: Estimate | None = None


class Outcomes(Result, frozen=True):
    """Per outcome: the cis-MR estimate, and the association adjusted for cis signals. Both fully adjusted."""

    genetic: dict[str, Estimate]
    within_genotype: dict[str, Estimate]


class ModelComparison(Result, frozen=True):
    """Bayesian model comparison of the genetic and residual estimates on the outcome group `axis`.

    `expected_genetic_z` is the MR z-score expected if the association is causal. The four probabilities sum
    to 1. `log10_bayes_factor` compares causality with confounding, and `prior_causal` is the estimated
    fraction of causal proteins in the proteome.
    """

    axis: OutcomeGroup
    association_z: float
    genetic_z: float | None
    expected_genetic_z: float | None
    causal: float
    confounded: float
    pleiotropic: float
    none: float
    log10_bayes_factor: float
    prior_causal: float
    linked: float | None = None
    """The probability of an outcome variant distinct from all cis signals, with or without an effect."""


class Colocalisation(Result, frozen=True):
    """Protein against the outcome group `axis`. H4 is at least 0.5 for any p12 from `p12_needed` up."""

    h0: float
    h1: float
    h2: float
    h3: float
    h4: float
    variants: int
    axis: OutcomeGroup
    p1: float
    p2: float
    p12: float
    h4_sceptical: float
    """H4 with p12 ten times lower."""
    p12_needed: float | None


class SharedInstrument(Result, frozen=True):
    """`moved` lists other proteins associated with the lead variant; `inseparable` lists collinear ones."""

    moved: list[str]
    inseparable: list[str]
    correlation: float | None = None
    opposed: list[str] = []
    """The collinear proteins that are negatively correlated with this one."""


class Pleiotropy(Result, frozen=True):
    """Whether the variant acts other than through the protein, on the model comparison's outcome group.

    `alone_z` is MR before adjustment for other causes. `direct_z` is the variant's effect given the protein
    and latent factors. `through` is a causal protein that explains the signal, and `neighbour` a distinct
    variant that does. `implied` is the MR estimate on the primary outcome, in SD.
    """

    alone_z: float
    direct_z: float
    implied: Estimate
    through: str | None = None
    neighbour: str | None = None
    second_instrument_z: float | None = None
    instruments_differ_z: float | None = None


class ReverseTest(Result, frozen=True):
    """`expected_z` assumes that the disease explains the entire association."""

    z: float
    expected_z: float
    instruments: int


class Reverse(Result, frozen=True):
    """Reverse MR: the effect of disease risk on the protein. A test is None if it has no instrument."""

    genetic_risk: ReverseTest | None
    other_causes: ReverseTest | None


class EffectRatio(Result, frozen=True):
    """`share` is the effect on a second outcome, over that expected of a cause with this imaging effect."""

    share: float
    se: float


class Selection(Result, frozen=True):
    """`measured` is the association with having the primary outcome; None if nearly everyone has it."""

    measured: Estimate | None
    genotype_z: float | None
    everyone_z: float | None


class Consistency(Result, frozen=True):
    """Whether an effect on an imaging outcome is confirmed in tissue, health records and mortality."""

    tissue: EffectRatio | None
    records: EffectRatio | None
    deaths: EffectRatio | None = None


class Measurement(Result, frozen=True):
    """`scale_ratio` is the largest centre SD over the smallest, and `level_gap` the range of means in SD.

    `treatment_shift` is the largest drug effect that was removed, in SD, and `treatment_share` the fraction
    of the covariate-adjusted association that drug effects explained.
    """

    scale_ratio: float | None
    level_gap: float | None
    stands_out: bool
    transcript_r: float | None = None
    transcript_variant_z: float | None = None
    treatment: str | None = None
    treatment_shift: float | None = None
    treatment_share: float | None = None


class Survival(Result, frozen=True):
    """The fully adjusted and genetic effects on mortality. None if the cohort records no deaths."""

    adjusted: Estimate | None
    genetic: Estimate | None
    deaths: int | None


# Tools: computed for each card


class Effect(Result, frozen=True):
    """The headline estimates on the primary outcome, adjusted for covariates. `mr` needs an instrument."""

    mr: Estimate | None
    observational: Estimate
    method: str
    wu_hausman_p: float | None = None


class Sensitivity(Result, frozen=True):
    """Summary-statistic MR over the `variants` signals. None means too few variants to test.

    `weighted_median`, `weighted_mode` and `outliers` use only the signals that remain after LD pruning.
    """

    variants: int
    ivw: Estimate | None = None
    egger: Estimate | None = None
    egger_intercept_p: float | None = None
    weighted_median: Estimate | None = None
    weighted_mode: Estimate | None = None
    egger_intercept: Estimate | None = None
    outliers: list[str] = []
    q_p: float | None = None
    leave_one_out: dict[str, Estimate] = {}
    steiger_correct: bool | None = None
    steiger_p: float | None = None


class SignalPair(Result, frozen=True):
    protein_variant: str
    outcome_variant: str
    h3: float
    h4: float


class FineMapping(Result, frozen=True):
    """Colocalisation signal by signal. No pairs is not evidence against it."""

    protein_signals: int
    outcome_signals: int
    pairs: list[SignalPair]


class Mortality(Result, frozen=True):
    """Cox models of death on the protein and on its genetic score, adjusted for covariates."""

    observational: Estimate
    genetic: Estimate | None
    deaths: int


class Locus(Result, frozen=True):
    """Equal-length columns, a row per variant. `r2` is with the lead, and the two traits are -log10 p."""

    chrom: str
    lead: str
    variant: list[str]
    position: list[int]
    r2: list[float]
    molecule: list[float]
    outcome: list[float]


class GenotypeGroup(Result, frozen=True):
    """Covariate-adjusted means, in SD, of those with `copies` of the effect allele."""

    copies: int
    n: int
    molecule: float
    molecule_se: float
    outcome: float
    outcome_se: float


class ByGenotype(Result, frozen=True):
    groups: list[GenotypeGroup]
    suppressed: int
    """How many groups were too small to show."""


class SurvivalCurve(Result, frozen=True):
    label: str
    n: int
    alive: list[float]


class SurvivalCurves(Result, frozen=True):
    """Kaplan-Meier curves by protein tertile, at `years` spaced so that no step discloses a small group."""

    years: list[float]
    curves: list[SurvivalCurve]


class Proteome(Result, frozen=True):
    """Both combined z-scores of every instrumented protein; `marked` is this one's row, if it has one."""

    association_z: list[float]
    genetic_z: list[float]
    marked: int | None


class Tractability(Result, frozen=True):
    """Tractability properties, as given in the dataset. No classifier reads them."""

    properties: dict[str, float | str]


class Nominee(Result, frozen=True):
    """A protein whose cis variant colocalises with a metabolite's signal.

    `mediated` is the fraction of the variant's effect on the metabolite that the protein mediates.
    """

    protein: str
    variant: str
    h4: float
    mediated: float


class Nomination(Result, frozen=True):
    """`nominees` holds one protein, a collinear set, or nothing. `passed_over` only share the variant."""

    nominees: list[Nominee]
    passed_over: list[str]
    loci: int
    """How many independent loci instrument the metabolite."""
