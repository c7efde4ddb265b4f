"""The thresholds that the classifiers share, each with its rationale."""

from functools import cache
from statistics import NormalDist

MIN_CAUSAL_POSTERIOR = 0.9
"""The posterior at which a model is asserted. Priors are estimated proteome-wide, so the expected error
rate is at most 10% for the weakest calls, and much lower overall.
"""

MIN_SURROGATE_POSTERIOR = 0.5
"""Lower than MIN_CAUSAL_POSTERIOR because a surrogate verdict advances no target."""

MIN_PLAUSIBLE_POSTERIOR = 0.2
"""The causal posterior at which an experiment is proposed and the protein is not dismissed."""

WEAK_F = 10.0
"""Below this F, the bias towards the observational estimate exceeds 10%."""

NOMINAL_Z = 1.96
"""`driver` requires a nominally significant MR test, whatever the priors."""

FOLLOW_UP_Z_THRESHOLD = 3.0
"""For one prespecified follow-up test of a candidate: one-sided p of about 1/700."""

SUGGESTIVE_Z = 2.5
"""For a follow-up test with a prespecified direction: one-sided p of about 1/160."""

GENOME_WIDE_Z = 5.45
"""Genome-wide significance, p = 5e-8."""

MIN_EFFECT_RATIO = 0.4
"""The observed/expected effect on a secondary outcome is near 1 for a cause and near 0 for a surrogate.
The expected effect is uncertain by about 25%, so the threshold is below the midpoint.
"""

MIN_MR_Z_RATIO = 0.7
"""If both MR and the observational association are biased, the mechanism reported is that of MR unless the
ratio of their z-scores is below this, since readers give MR more weight.
"""

SELECTION_RATIO = 2.0
"""A causal protein affects selection only through the disease, so its z for selection should not exceed
its z for diagnoses. This ratio of the two indicates a direct path.
"""

REVERSE_Z_RATIO_RANGE = (0.5, 3.0)
"""The observed/expected z that supports reverse causation. It must be nearer 1 than 0. Measurement error
inflates it somewhat, but a several-fold excess indicates another pathway.
"""

POWERED_Z = 4.0
"""At this expected z, a test separates its two hypotheses with at least 95% accuracy."""

MAX_PLAUSIBLE_EFFECT = 0.75
"""In SD of outcome per SD of protein: three times a typical effect, and over half of the outcome's
variance.
"""

SHARED_VARIANT_H4 = 0.8
"""The conventional PP.H4 threshold for colocalisation."""

HETEROGENEITY_P = 0.01
"""Below this p of Cochran's Q, an effect must also hold in the robust estimators."""


@cache
def get_bonferroni_z(protein_count: int) -> float:
    """Return the |z| threshold for a two-sided 5% family-wise error rate over `protein_count` tests."""
    return -NormalDist().inv_cdf(0.025 / protein_count)
