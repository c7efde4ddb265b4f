"""Statistical baseline policies. They share one index per world and never read the answer key."""

import numpy as np
from pydantic import TypeAdapter
from scipy.special import ndtri

from bot.baselines.submission import write_submission
from bot.service.campaign.runner import run_campaign
from bot.service.context import ServiceContext
from bot.service.registry import World
from evidence.index.model import NO_LEAD
from evidence.index.store import CohortIndex
from evidence.one_sample.store import Analysis
from evidence.results import Z_95, Confounding
from evidence.typing import Floats
from worlds.arena.agents.runner import PolicyContext

SHORTLIST_LENGTH = 5
"""The number of associations to follow up. Hundreds may be significant at any threshold."""
MIN_F_STATISTIC = 10


def run_campaign_policy(context: PolicyContext) -> None:
    run_campaign(
        *_open_service(context),
        budget=context.budget,
        output_directory=context.output_directory,
        lab=context.lab,
    )


def run_association_policy(context: PolicyContext) -> None:
    """Claims the strongest covariate-adjusted associations with scan severity."""
    analysis = _load_analysis(context)
    shortlist = dict(list(_find_associations(analysis).items())[:SHORTLIST_LENGTH])
    phenotype = zip(analysis.index.sample_ids.tolist(), analysis.arrays.traits[0].tolist(), strict=True)
    write_submission(context.output_directory, directions=_infer_directions(shortlist), phenotype=phenotype)


def run_textbook_policy(context: PolicyContext) -> None:
    """Claim the cis-MR hits on heart shape, and reject the top associations with null MR as confounded."""
    analysis = _load_analysis(context)
    keys = analysis.arrays.keys.tolist()
    shape = analysis.arrays.traits[keys.index("shape") if "shape" in keys else 0]
    mr = _compute_wald_z(analysis.index, shape)
    unsupported = [
        protein for protein in _find_associations(analysis) if protein in mr and abs(mr[protein]) < Z_95
    ]
    write_submission(
        context.output_directory,
        directions=_infer_directions(_filter_bonferroni(mr)),
        mechanisms=dict.fromkeys(unsupported[:SHORTLIST_LENGTH], "confounding"),
        phenotype=zip(analysis.index.sample_ids.tolist(), shape.tolist(), strict=True),
    )


def _open_service(context: PolicyContext) -> tuple[ServiceContext, World]:
    """Use a home directory per world, which isolates the user's ledger and budget."""
    return ServiceContext(context.cache_directory / "home"), World(
        id="arena", name=context.world, release=context.release
    )


def _load_analysis(context: PolicyContext) -> Analysis:
    service, world = _open_service(context)
    return service.open_analysis(world)


def _find_associations(analysis: Analysis) -> dict[str, float]:
    recorded = analysis.checks.read_all_results("confounding").result or "{}"
    checks = TypeAdapter(dict[str, Confounding]).validate_json(recorded)
    return _filter_bonferroni({protein: check.covariates.z for protein, check in checks.items()})


def _compute_wald_z(cohort_index: CohortIndex, outcome: Floats) -> dict[str, float]:
    """Return each protein's covariate-adjusted Wald z at its lead cis variant. `outcome` is (samples,).

    The recorded MR is unsuitable as a baseline: it also adjusts for latent factors and other causal proteins.
    """
    is_observed = np.isfinite(outcome)
    basis = np.linalg.qr(cohort_index.design.matrix[is_observed]).Q
    degrees_of_freedom = is_observed.sum() - basis.shape[1] - 1

    def compute_unit_residual(values: Floats) -> Floats:
        residual = values[is_observed] - basis @ (values[is_observed] @ basis)
        return residual / np.linalg.norm(residual)

    target, lead, scores = compute_unit_residual(outcome), cohort_index.proteins.loci.lead, {}
    for row in np.flatnonzero((lead.variant != NO_LEAD) & ((lead.beta / lead.se) ** 2 >= MIN_F_STATISTIC)):
        r = compute_unit_residual(cohort_index.read_dosages([lead.variant[row]])[0]) @ target
        scores[cohort_index.proteins.names[row]] = (
            np.sign(lead.beta[row]) * r * np.sqrt(degrees_of_freedom / (1 - r * r))
        )
    return scores


def _filter_bonferroni(scores: dict[str, float]) -> dict[str, float]:
    """Return the z-scores that are significant at a family-wise 5%, by descending magnitude."""
    threshold = -ndtri(0.025 / max(len(scores), 1))
    ranked = sorted(scores.items(), key=lambda item: -abs(item[1]))
    return {protein: z for protein, z in ranked if abs(z) >= threshold}


def _infer_directions(scores: dict[str, float]) -> dict[str, str]:
    return {protein: "inhibit" if z > 0 else "activate" for protein, z in scores.items()}
