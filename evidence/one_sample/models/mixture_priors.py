"""Scale-mixture priors for effects, pleiotropy and confounding, fitted to the proteome by empirical Bayes.

Each protein gets the Dirichlet posterior mean given the other proteins, so that it never supports itself.
Scales are in SD of outcome (for an event, of its liability).
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from evidence.one_sample.models.traits import LIABILITY_SD
from evidence.typing import Floats

SCREEN_SDS, SCREEN_WEIGHTS = np.array([0.1, 0.2, 0.5]), np.array([0.039, 0.006, 0.007])
"""The non-null components, in log odds, of a normal mixture fitted to 12,758 published cis-MR estimates of
UK Biobank proteins. They do not separate causes from pleiotropy, so each starts with half of the weight.
"""
TYPICAL_INSTRUMENT_R = 0.25
EFFECT_SDS = SCREEN_SDS / LIABILITY_SD
"""Per SD of protein."""
DIRECT_SDS = EFFECT_SDS * TYPICAL_INSTRUMENT_R
"""Per SD of genotype."""
CONFOUNDING_SDS = np.array([0, 0.025, 0.075, 0.225])
"""Beyond the confounding that is typical of the proteome, which widens the standard errors."""
LINKED_FRACTION = 0.1
"""The starting fraction of loci with a distinct outcome variant: coloc's p2 over 1,000 variants."""
PRIOR_PROTEIN_COUNT = 40
"""The weight of the starting values, chosen so that they amount to one cause."""
CORRELATED_PLEIOTROPY_COUNT = 1.0
"""Non-causal proteins assumed to be both pleiotropic and confounded, beyond those that coincide by chance.

A variant that acts on a confounder makes one (Morrison et al. 2020). With one instrument it looks like a
cause, so the proteome cannot estimate their number. It is set equal to the starting number of causes.
It applies where another protein is likelier than not causal; elsewhere NO_CAUSE_ODDS serves that purpose.
"""
NO_CAUSE_ODDS = 1.0
"""The prior odds that no measured protein affects the outcome. A lone cause so needs stronger evidence."""
ITERATION_COUNT = 30

EFFECT_START = np.array([1 - SCREEN_WEIGHTS.sum() / 2, *SCREEN_WEIGHTS / 2])
LOCUS_START = np.array([EFFECT_START[0] - LINKED_FRACTION, *SCREEN_WEIGHTS / 2, LINKED_FRACTION])
NO_VARIANT, DIRECT, LINKED = 0, slice(1, -1), -1
"""Indices on the locus axis: no outcome variant, a direct effect of each scale, and a linked variant."""
BACKGROUND_GROUP, CAUSAL_GROUP, PLEIOTROPIC_GROUP = range(3)
GROUPS = np.full((len(EFFECT_START), len(LOCUS_START)), CAUSAL_GROUP)
"""(effect, locus). Each group of models has its own distribution of confounding."""
GROUPS[0] = BACKGROUND_GROUP
GROUPS[0, DIRECT] = PLEIOTROPIC_GROUP


@dataclass(frozen=True)
class MixtureWeights:
    """A row per protein: `effect` (rows, 4), `locus` (rows, 5) and `confounding` (rows, groups, 4)."""

    effect: Floats
    locus: Floats
    confounding: Floats

    def compute_log_priors(self, correlated_fraction: Floats) -> Floats:
        """(rows, effect, locus, confounding). `correlated_fraction` (rows,) is of correlated pleiotropy."""
        genetic = self.effect[:, :, None] * self.locus[:, None, :]
        priors = genetic[..., None] * self.confounding[:, GROUPS]
        # Only the larger scales can produce an apparent effect.
        correlated = priors[:, 0, DIRECT, 2:][:, 1:]
        correlated += correlated_fraction[:, None, None] / correlated[0].size
        return np.log(priors)


def fit_mixture(log_evidence: Floats, protein_weights: Floats) -> tuple[Floats, MixtureWeights]:
    """Return the posteriors, shaped like `log_evidence` (proteins, effect, locus, confounding), and one
    row of weights given every protein.
    """
    counts = np.zeros_like(log_evidence)
    for _ in range(ITERATION_COUNT):
        weights = _estimate_weights(counts.sum(axis=0) - counts)
        causal = counts[:, 1:].sum(axis=(1, 2, 3))
        is_cause = causal > protein_weights / 2
        has_other_cause = is_cause.sum() > is_cause
        correlated = (
            has_other_cause * CORRELATED_PLEIOTROPY_COUNT / (protein_weights.sum() + PRIOR_PROTEIN_COUNT)
        )
        posteriors = special.softmax(log_evidence + weights.compute_log_priors(correlated), axis=(1, 2, 3))
        counts = posteriors * protein_weights[:, None, None, None]
    posteriors[:, 1:] *= _estimate_any_cause_probability(posteriors, protein_weights)[:, None, None, None]
    posteriors /= posteriors.sum(axis=(1, 2, 3), keepdims=True)
    return posteriors, _estimate_weights(counts.sum(axis=0, keepdims=True))


def _estimate_any_cause_probability(posteriors: Floats, protein_weights: Floats) -> Floats:
    """(proteins,): the probability, given the other proteins, that the share of causes is not exactly 0.

    By the Savage-Dickey ratio, the Bayes factor for 0 is the posterior probability that none of them is
    causal, over its prior probability.
    """
    log_non_causal = np.log(np.maximum(posteriors[:, 0].sum(axis=(1, 2)), 1e-12))
    log_posterior = protein_weights @ log_non_causal - (protein_weights > 0) * log_non_causal
    causal, non_causal = PRIOR_PROTEIN_COUNT * np.array([1 - EFFECT_START[0], EFFECT_START[0]])
    log_prior = special.betaln(causal, non_causal + protein_weights.sum()) - special.betaln(
        causal, non_causal
    )
    return special.expit(log_prior - log_posterior - np.log(NO_CAUSE_ODDS))


def _estimate_weights(counts: Floats) -> MixtureWeights:
    by_group = np.stack([counts[:, group == GROUPS].sum(axis=1) for group in range(3)], axis=1)
    background = _normalise_counts(by_group[:, BACKGROUND_GROUP] + 1 / len(CONFOUNDING_SDS))
    # The other groups start from two proteins: one like the background, and one that is confounded.
    confounded = _normalise_counts((CONFOUNDING_SDS > 0).astype(float))
    confounding = _normalise_counts(by_group + background[:, None] + confounded)
    confounding[:, BACKGROUND_GROUP] = background
    return MixtureWeights(
        _normalise_counts(counts.sum(axis=(2, 3)) + PRIOR_PROTEIN_COUNT * EFFECT_START),
        _normalise_counts(counts.sum(axis=(1, 3)) + PRIOR_PROTEIN_COUNT * LOCUS_START),
        confounding,
    )


def _normalise_counts(counts: Floats) -> Floats:
    return counts / counts.sum(axis=-1, keepdims=True)
