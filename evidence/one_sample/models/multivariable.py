"""Refits every protein, adjusted for the proteins that are associated with the outcome.

Adjusting for a cause removes its signal from proteins that only share its variant, and improves precision.
Consequences of the disease are excluded, since adjusting for them would mask its causes.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from evidence.index.storage import index_record
from evidence.one_sample.models.bayesian_model_comparison import ComponentEstimates
from evidence.one_sample.models.conditional_analysis import fit_conditional_model
from evidence.one_sample.models.covariate_adjustment import AdjustedOutcomes, CovariateModel
from evidence.one_sample.models.dosages import normalise_rows, read_centred_dosages, read_normalised_dosages
from evidence.one_sample.models.exposure_decomposition import ExposureComponents
from evidence.one_sample.models.multi_outcome_gls import MultiOutcomeTest
from evidence.typing import Floats, Ints

NO_MATCH = -1
MIN_LINKED_R2 = 0.02


@dataclass(frozen=True)
class JointModel:
    """Per protein: the row of a `linked_cause` in LD with it, and a distinct `neighbour` variant."""

    components: ComponentEstimates
    linked_cause: Ints
    neighbour: Ints


def regress_components(exposures: ExposureComponents, adjusted: AdjustedOutcomes) -> ComponentEstimates:
    absent = adjusted.regress_block(np.zeros((1, exposures.sample_count), np.float32))
    secondary = index_record(absent, np.zeros(len(exposures.rows), int))
    secondary.set_rows(
        exposures.multi_signal_rows,
        adjusted.regress_rows(exposures.compute_secondary, exposures.multi_signal_rows),
    )
    return ComponentEstimates(
        adjusted.regress_rows(exposures.read_residuals, exposures.rows),
        adjusted.regress_rows(exposures.compute_lead, exposures.rows),
        secondary,
    )


def fit_joint_model(
    exposures: ExposureComponents,
    outcomes: Floats,
    covariates: Floats,
    outcome_test: MultiOutcomeTest,
    *,
    causes: Ints,
    others: Ints,
    neighbours: Ints,
) -> JointModel:
    """Adjusts for the full level of `causes`, and only the residual of `others`, which absorbs no variant."""
    members = np.concatenate([causes, others])
    columns = np.vstack(
        [
            exposures.read_residuals(causes) + exposures.compute_genetic(causes),
            exposures.read_residuals(others),
        ]
    )
    # Each cause's residual is an extra column, used only to improve the precision of its genetic estimate.
    model = CovariateModel(outcomes, np.hstack([covariates, columns.T, exposures.read_residuals(causes).T]))
    offset = covariates.shape[1]
    residual_columns = offset + len(members) + np.arange(len(causes))
    full_model = model.adjust_outcomes(excluded=residual_columns)
    rows = exposures.rows
    joint = JointModel(
        regress_components(exposures, full_model), np.full(len(rows), NO_MATCH), np.full(len(rows), NO_MATCH)
    )
    condition = partial(_condition_on_neighbours, exposures, joint, outcome_test, neighbours)
    condition(full_model, rows[~np.isin(exposures.instrument_source, members)])
    for position, member in enumerate(members):
        member_rows = rows[exposures.instrument_source == member]
        reduced_model = model.adjust_outcomes(excluded=np.append(residual_columns, offset + position))
        joint.components.residual.set_rows(
            member_rows, reduced_model.regress_block(exposures.read_residuals(member_rows))
        )
        genetic = full_model
        if position < len(causes):
            genetic = model.adjust_outcomes(
                excluded=np.append(np.delete(residual_columns, position), offset + position)
            )
            joint.components.lead.set_rows(
                member_rows, genetic.regress_block(exposures.compute_lead(member_rows))
            )
            joint.components.secondary.set_rows(
                member_rows, genetic.regress_block(exposures.compute_secondary(member_rows))
            )
        condition(genetic, member_rows)
    for cause in causes[::-1]:
        nearby, r = _correlate_with_variant(
            exposures, rows[exposures.instrument_source != cause], exposures.lead_variant[cause]
        )
        joint.linked_cause[nearby[np.sum(r**2, axis=(0, 2)) >= MIN_LINKED_R2]] = cause
    return joint


def _condition_on_neighbours(
    exposures: ExposureComponents,
    joint: JointModel,
    outcome_test: MultiOutcomeTest,
    neighbours: Ints,
    adjusted: AdjustedOutcomes,
    rows: Ints,
) -> None:
    """Conditions each protein on the strongest distinct risk variant in its LD block."""
    for variant in neighbours:
        nearby, r = _correlate_with_variant(exposures, rows[joint.neighbour[rows] == NO_MATCH], variant)
        if len(nearby):
            neighbour = adjusted.regress_rows(
                partial(read_centred_dosages, exposures.index), np.array([variant])
            )
            parts = [joint.components.lead, joint.components.secondary]
            conditionals, is_distinct = fit_conditional_model(
                [index_record(part, nearby) for part in parts], r, neighbour, outcome_test
            )
            for part, conditional in zip(parts, conditionals, strict=True):
                part.set_rows(nearby[is_distinct], index_record(conditional, is_distinct))
            joint.neighbour[nearby[is_distinct]] = variant


def _correlate_with_variant(exposures: ExposureComponents, rows: Ints, variant: int) -> tuple[Ints, Floats]:
    """The `rows` in the LD block of `variant`, and its correlation (2, rows, 1) with their genetic parts."""
    index, leads = exposures.index, exposures.lead_variant
    nearby = rows[(leads[rows] >= 0) & (index.ld_block[leads[rows]] == index.ld_block[variant])]
    if not len(nearby):
        return nearby, np.empty((2, 0, 1))
    parts = normalise_rows(
        index, np.vstack([exposures.compute_lead(nearby), exposures.compute_secondary(nearby)])
    )
    return nearby, (parts @ read_normalised_dosages(index, np.array([variant]))[0]).reshape(2, -1, 1)
