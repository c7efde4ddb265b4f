"""Checks for reverse causation, selection bias, surrogate effects and assay artefacts."""

import math

import numpy as np

from evidence.cardiac_mri import outcomes as cardiac_mri
from evidence.index.model import NO_LEAD
from evidence.one_sample.diagnostics.confounding import list_estimates
from evidence.one_sample.models.covariate_adjustment import RegressionEstimates
from evidence.one_sample.models.pipeline import FittedModels
from evidence.one_sample.models.reverse_mr import ReverseEstimates
from evidence.results import Consistency, EffectRatio, Measurement, Reverse, ReverseTest, Selection
from evidence.typing import Floats

MIN_EFFECT_RATIO_Z = 4.0
"""A ratio of effects is meaningful only if its denominator is significant."""
MIN_REFERENCE_Z, MIN_REFERENCE_PROTEINS, MAX_RESCALING = 8.0, 5, 2.0
"""Most strongly associated proteins reflect the disease itself. Given enough of them, their median ratio
calibrates the expected ratio, up to `MAX_RESCALING`.
"""


def check_reverse_causation(fitted: FittedModels) -> list[Reverse]:
    def list_tests(estimates: ReverseEstimates) -> list[ReverseTest | None]:
        rows = zip(
            estimates.z.tolist(),
            estimates.expected_z.tolist(),
            estimates.instrument_count.tolist(),
            strict=True,
        )
        return [
            ReverseTest(z=z, expected_z=expected, instruments=n) if n else None for z, expected, n in rows
        ]

    # With no cis locus to exclude, a protein's own variant could be among the instruments for the disease.
    return [
        Reverse(genetic_risk=genetic if has_locus else None, other_causes=others)
        for genetic, others, has_locus in zip(
            list_tests(fitted.reverse_genetic_risk),
            list_tests(fitted.reverse_other_causes),
            fitted.exposures.has_significant_lead,
            strict=True,
        )
    ]


def check_selection_bias(fitted: FittedModels) -> list[Selection]:
    if "measured" not in fitted.outcome_test.keys:
        return [Selection(measured=None, genotype_z=None, everyone_z=None)] * len(fitted.names)
    measured = list_estimates(fitted, fitted.joint.components.total, "measured")
    genotype_z = fitted.joint.components.genetic.z[:, fitted.outcome_test.keys.index("measured")]
    full_cohort = _estimate_scaled_effect(fitted, _select_diagnosis_key(fitted))
    return [
        Selection(
            measured=measured[row],
            genotype_z=None if lead == NO_LEAD else genotype_z[row],
            everyone_z=full_cohort.beta[row, 0] / full_cohort.se[row, 0] if full_cohort else None,
        )
        for row, lead in enumerate(fitted.exposures.lead_variant)
    ]


def check_consistency(fitted: FittedModels) -> list[Consistency]:
    def compute_ratios(imaging_key: str, other_key: str) -> list[EffectRatio | None]:
        imaging, other = (
            _estimate_scaled_effect(fitted, imaging_key),
            _estimate_scaled_effect(fitted, other_key),
        )
        if imaging is None or other is None:
            return [None] * len(fitted.names)
        is_significant = np.abs(imaging.z[:, 0]) >= MIN_EFFECT_RATIO_Z
        effect = np.where(is_significant, imaging.beta[:, 0], 1)
        ratio = other.beta[:, 0] / effect
        se = np.hypot(other.se[:, 0], imaging.se[:, 0]) / np.abs(effect)
        if (reference := ratio[np.abs(imaging.z[:, 0]) >= MIN_REFERENCE_Z]).size >= MIN_REFERENCE_PROTEINS:
            median_ratio = np.clip(np.median(reference), 1 / MAX_RESCALING, MAX_RESCALING)
            ratio, se = ratio / median_ratio, se / median_ratio
        return [
            EffectRatio(share=ratio[row], se=se[row]) if is_significant[row] else None
            for row in range(len(is_significant))
        ]

    pairs = cardiac_mri.define_consistency_pairs(_select_diagnosis_key(fitted))
    ratios = {field: compute_ratios(*pair) for field, pair in pairs.items()}
    return [Consistency(**dict(zip(ratios, row, strict=True))) for row in zip(*ratios.values(), strict=True)]


def check_measurement(fitted: FittedModels) -> list[Measurement]:
    index, assays = fitted.exposures.index, fitted.assays
    transcript_r = variant_z = np.full(len(fitted.names), np.nan)
    if transcripts := index.transcripts:
        transcript_r = transcripts.correlation
        variant_z = transcripts.beta / transcripts.se * np.sign(fitted.exposures.loci.lead.beta)
    association = assays.adjusted.beta[:, 0] * index.proteins.residual_sd**2
    is_treated = fitted.medication_effects.drug >= 0
    columns = {
        "scale_ratio": assays.centres.scale_ratio,
        "level_gap": assays.centres.level_gap,
        "transcript_r": transcript_r,
        "transcript_variant_z": variant_z,
        "treatment_shift": np.where(is_treated, fitted.medication_effects.shift, np.nan),
        "treatment_share": fitted.medication_effects.induced_covariance
        / np.where(is_treated & (association != 0), association, np.nan),
    }
    nullable_columns = {name: _convert_nan_to_none(values) for name, values in columns.items()}
    return [
        Measurement.model_validate(
            {name: values[row] for name, values in nullable_columns.items()}
            | {
                "stands_out": bool(assays.mixed_units[row]),
                "treatment": fitted.medication_effects.names[drug] if drug >= 0 else None,
            }
        )
        for row, drug in enumerate(fitted.medication_effects.drug)
    ]


def _select_diagnosis_key(fitted: FittedModels) -> str:
    """Prefers incident diagnoses, since treatment for prevalent ones can affect an assay."""
    prevalent, incident = cardiac_mri.DIAGNOSIS_KEYS
    return prevalent if fitted.outcome_test.compute_weights([incident]) is None else incident


def _estimate_scaled_effect(fitted: FittedModels, key: str) -> RegressionEstimates | None:
    """The fully adjusted effect on outcome `key`, in units of the primary outcome."""
    weights = fitted.outcome_test.compute_weights([key])
    return (
        None
        if weights is None
        else fitted.outcome_test.apply_weights(fitted.joint.components.total, weights[None])
    )


def _convert_nan_to_none(values: Floats) -> list[float | None]:
    return [value if math.isfinite(value) else None for value in values.tolist()]
