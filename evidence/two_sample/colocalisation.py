"""Colocalisation of an exposure and an outcome over one locus."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evidence.genomics.associations import Associations
from evidence.results import two_sample as results
from evidence.stats import coloc, susie
from evidence.stats.ld import LdMismatchError
from evidence.typing import Floats, Ints

MAX_LOCUS_LENGTH = 10_000_000
"""One causal variant for each trait is not a credible model of more than this, the width of the MHC."""
MIN_VARIANTS = 50
"""Fewer variants are a list of instruments, not a locus: the causal variant is unlikely to be among them."""
MIN_LOG_ODDS_SD = 1.9
"""Standard errors of log odds imply a trait SD of 1 / sqrt(case fraction x control fraction), at least 2."""
PANEL_SIZE = 500
"""The samples assumed to be behind an LD reference: one 1000 Genomes super-population."""
MAX_LD_OUTLIERS = 5
UNKNOWN_N = 1e12
"""So large that z-scores are taken as they are."""


@dataclass(frozen=True)
class JointFineMap:
    """A fine-map for each trait over the same `rows`. `excluded` names variants that contradict the LD."""

    rows: Ints
    maps: list[susie.FineMap]
    excluded: list[str]


def estimate_trait_sd(variants: Associations, n: float | None) -> float | None:
    """Estimate a quantitative trait's SD from allele frequencies and sample sizes, if any variant has both.

    `n` replaces the variants' own sample sizes.
    """
    sizes = np.full(len(variants), float(n)) if n else variants.n
    frequency = variants.minor_frequency
    is_usable = np.isfinite(frequency) & np.isfinite(sizes) & (frequency > 0)
    if not is_usable.any():
        return None
    return coloc.estimate_trait_sd(
        se=variants.se[is_usable], frequency=frequency[is_usable], n=sizes[is_usable]
    )


def choose_prior_sd(variants: Associations, study: results.Study) -> float:
    """Return the prior SD of a true effect, in the study's units."""
    if isinstance(study, results.OutcomeStudy) and study.scale == "log_odds":
        return coloc.CASE_CONTROL_PRIOR_SD
    trait_sd = 1.0 if study.unit == "SD" else estimate_trait_sd(variants, study.n)
    return coloc.QUANTITATIVE_PRIOR_SD * (trait_sd or 1.0)


def colocalise_locus(
    exposure: Associations, outcome: Associations, studies: results.StudyPair
) -> results.RegionalColocalisation | None:
    """Run coloc.abf on rows that match one to one, or return None if they are too few to be a locus."""
    if len(exposure) < MIN_VARIANTS:
        return None
    priors = coloc.DEFAULT_PRIORS.adjust_for_variant_count(len(exposure))
    exposure_sd, outcome_sd = (
        choose_prior_sd(exposure, studies.exposure),
        choose_prior_sd(outcome, studies.outcome),
    )
    first = coloc.compute_log_bayes_factors(beta=exposure.beta, se=exposure.se, prior_sd=exposure_sd)
    second = coloc.compute_log_bayes_factors(beta=outcome.beta, se=outcome.se, prior_sd=outcome_sd)
    result = coloc.colocalise_traits(first, second, priors)
    sensitivity = coloc.compute_prior_sensitivity(first, second, priors)
    p12_needed = sensitivity.holds_from if sensitivity.colocalised else sensitivity.holds_to
    outcome_lead = int(second.argmax())
    return results.RegionalColocalisation(
        h0=result.h0,
        h1=result.h1,
        h2=result.h2,
        h3=result.h3,
        h4=result.h4,
        variants=len(exposure),
        p1=priors.p1,
        p2=priors.p2,
        p12=priors.p12,
        h4_sceptical=result.h4 / (10 - 9 * result.h4),
        p12_needed=p12_needed if sensitivity.h4[-1] >= sensitivity.threshold else None,
        exposure_prior_sd=exposure_sd,
        outcome_prior_sd=outcome_sd,
        shared_variant=str(exposure.variant[result.shared.argmax()]),
        outcome_lead=str(exposure.variant[outcome_lead]),
        outcome_lead_z=float(outcome.z[outcome_lead]),
        exposure_z_at_outcome_lead=float(exposure.z[outcome_lead]),
    )


def fine_map_traits(
    traits: Sequence[tuple[Associations, int | None]], rows: Ints, ld: Floats
) -> JointFineMap:
    """Run SuSiE on `rows` of each trait, given with its sample size, and a reference panel's `ld` for those
    rows.

    A variant that contradicts the panel is excluded from every trait, up to a limit.
    """
    excluded: list[str] = []
    while True:
        names = traits[0][0].variant[rows].tolist()
        try:
            maps = [
                susie.fit_susie_rss(
                    z=trait.z[rows], ld=ld, n=n or UNKNOWN_N, names=names, panel_size=PANEL_SIZE
                )
                for trait, n in traits
            ]
        except LdMismatchError as error:
            if error.index is None or len(excluded) == MAX_LD_OUTLIERS:
                raise
            excluded.append(names[error.index])
            is_kept = np.arange(len(rows)) != error.index
            rows, ld = rows[is_kept], ld[np.ix_(is_kept, is_kept)]
        else:
            return JointFineMap(rows, maps, excluded)


def colocalise_signals(
    exposure: Associations, outcome: Associations, fine_map: JointFineMap
) -> results.SusieColocalisation:
    """Run coloc-SuSiE on the fine-maps of `exposure` and `outcome`, whose rows match one to one."""
    exposure, outcome = exposure.select(fine_map.rows), outcome.select(fine_map.rows)
    names, (exposure_map, outcome_map) = exposure.variant.tolist(), fine_map.maps
    return results.SusieColocalisation(
        variants=len(exposure),
        excluded=fine_map.excluded,
        exposure_signals=[names[signal.lead] for signal in exposure_map.credible_sets],
        outcome_signals=[names[signal.lead] for signal in outcome_map.credible_sets],
        pairs=[
            results.SignalColocalisation(
                exposure_variant=names[pair.first.lead],
                outcome_variant=names[pair.second.lead],
                h3=pair.colocalisation.h3,
                h4=pair.colocalisation.h4,
                sign=1 if exposure.beta[pair.first.lead] * outcome.beta[pair.first.lead] > 0 else -1,
            )
            for pair in susie.colocalise_signals(exposure_map, outcome_map)
        ],
    )
