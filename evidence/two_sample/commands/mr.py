"""`targetcard mr`: choose and harmonise instruments, then run every estimator that they allow."""

from dataclasses import asdict, dataclass

import numpy as np

from evidence.errors import InputError
from evidence.genomics.associations import Associations, ExclusionLog
from evidence.genomics.harmonisation import harmonise_associations
from evidence.io.summary_statistics import SummaryStatisticsFile
from evidence.stats import mr
from evidence.stats.estimate import Estimate
from evidence.stats.ld import prune_collinear_variants, validate_signed_ld
from evidence.stats.mr_suite import run_mr_suite
from evidence.two_sample.commands.inputs import CommandInputs, Json, use_file_ids
from evidence.two_sample.instruments import clump_by_distance
from evidence.typing import Floats, Ints

MAX_EXPOSURES = 20
MAX_INSTRUMENTS = 3_000  # inverting their LD matrix takes time in the cube of this
WEAK_F = 10  # the usual rule: below it, bias is more than about a tenth of the confounded estimate's
METHODS = ("ivw", "egger", "weighted_median", "heterogeneity", "steiger", "leave_one_out", "multivariable")

type Traits = list[Associations]
"""Each exposure and then the outcome, aligned row for row."""


@dataclass(frozen=True)
class MrOptions:
    """With `is_one_table`, the instruments are already chosen, so `p` and `clump_kb` do not apply."""

    model: mr.Model
    p: float
    clump_kb: int
    n: tuple[int, int] | None
    is_one_table: bool


def run_mr(inputs: CommandInputs, options: MrOptions) -> Json:
    if len(inputs.paths) > MAX_EXPOSURES + 1:
        raise InputError(f"That is past the limit of {MAX_EXPOSURES} exposures. Give fewer files.")
    log = ExclusionLog()
    traits = _read_table(inputs, log) if options.is_one_table else _read_studies(inputs, options.p, log)
    if not len(traits[0]):
        raise InputError(f"No variant is left to use as an instrument ({log.format_counts()}).")
    for index, case_fraction in inputs.case_fractions.items():
        traits[index] = traits[index].convert_to_log_odds(case_fraction)
    ld = None
    if inputs.ld_path:
        matrix = inputs.read_ld(traits[0], log)
        traits, ld = _prune_by_ld(_select_rows(traits, matrix.indices), matrix.r, log)
    elif not options.is_one_table:
        traits = _select_rows(traits, _clump_by_distance(traits, options.clump_kb, log))
    if len(traits[0]) > MAX_INSTRUMENTS:
        raise InputError(
            f"{len(traits[0]):,} instruments is past the limit of {MAX_INSTRUMENTS:,}. Keep the strongest."
        )
    estimate_effects = _estimate_multivariable if len(traits) > 2 else _estimate_univariable
    report = dict.fromkeys(METHODS) | estimate_effects(traits, ld, options, log)
    instruments = [
        {"variant": variant, "effect_allele": allele or None}
        for variant, allele in zip(traits[0].variant.tolist(), traits[0].effect_allele.tolist(), strict=True)
    ]
    return (
        report
        | {"instruments": instruments, "correlated": ld is not None, "files": inputs.describe_files()}
        | log.to_json()
    )


def _read_table(inputs: CommandInputs, log: ExclusionLog) -> Traits:
    """A row that is unusable for both traits is logged once."""
    exposure_file, outcome_file = inputs.files
    layout, outcome_log = exposure_file.layout, ExclusionLog()
    if (
        len(layout.sides) < 2
        and exposure_file.options.trait == outcome_file.options.trait
        and layout.columns == outcome_file.layout.columns
    ):
        raise InputError(
            f"{exposure_file.path.name} is not a harmonised table. One table needs variant, bx, bxse, by and "
            "byse, or TwoSampleMR's columns, or a --trait for each side; for GWAS files, give the exposure's "
            "and then the outcome's."
        )
    exposure, outcome = exposure_file.read_all(log), outcome_file.read_all(outcome_log)
    logged = {(name, reason) for reason, names in log.names.items() for name in names}
    usable_names = set(exposure.variant.tolist()) - set(outcome.variant.tolist())
    for reason, names in outcome_log.names.items():
        log.exclude([name for name in names if name in usable_names and (name, reason) not in logged], reason)
    for warning in outcome_log.warnings:
        log.warn(warning)
    return _add_trait([use_file_ids(exposure)], outcome, inputs, log)


def _read_studies(inputs: CommandInputs, p: float, log: ExclusionLog) -> Traits:
    files = inputs.files
    for file in files:
        if not file.layout.has_alleles:
            raise InputError(
                f"{file.path.name} does not give both alleles, so it cannot be aligned. Add effect_allele "
                "and other_allele, or give one table with variant, bx, bxse, by and byse."
            )
    if len(files) == 2:
        candidates = files[0].read_significant(p, log, f"p above {p:g} for the exposure")
    else:
        candidates = _read_any_significant(files[:-1], p, inputs, log)
    traits = [use_file_ids(candidates)]
    for file in files[1:]:
        traits = _add_trait(traits, file.read_matching(traits[0], log, inputs.chain), inputs, log)
    return traits


def _read_any_significant(
    files: list[SummaryStatisticsFile], p: float, inputs: CommandInputs, log: ExclusionLog
) -> Associations:
    """Return the first exposure's rows for the variants that are significant for any exposure."""
    parts = [files[0].read_significant(p, ExclusionLog())]
    for file in files[1:]:
        significant = file.read_significant(p, ExclusionLog())
        candidates = files[0].read_matching(significant, ExclusionLog(), inputs.chain)
        matched = harmonise_associations(
            significant, candidates, log, keep_ambiguous=True, chain=inputs.chain
        )
        parts.append(candidates.select(matched.other_indices))
    union = Associations.concatenate(parts)
    rows = files[0].read_matching(union, log, exclusion_reason=f"p above {p:g} for every exposure")
    return rows.select(harmonise_associations(union, rows, ExclusionLog()).other_indices)


def _add_trait(traits: Traits, other: Associations, inputs: CommandInputs, log: ExclusionLog) -> Traits:
    matched = harmonise_associations(
        traits[0], other, log, same_strand=inputs.same_strand, chain=inputs.chain
    )
    return [*_select_rows(traits, matched.reference_indices), matched.other]


def _select_rows(traits: Traits, rows: Ints) -> Traits:
    return [trait.select(rows) for trait in traits]


def _get_strength(traits: Traits) -> Floats:
    return np.abs([exposure.z for exposure in traits[:-1]]).max(axis=0)


def _clump_by_distance(traits: Traits, distance_kb: int, log: ExclusionLog) -> Ints:
    """Return the strongest variant of each neighbourhood, since nearby ones would count one signal twice."""
    order = np.argsort(-_get_strength(traits), kind="stable")
    if not distance_kb:
        return order
    loci = max((trait.locus for trait in traits), key=np.count_nonzero)
    if len(loci) > 1 and not loci.all():
        log.warn("Variants with no position are taken to be independent. If they are not, give --ld.")
    kept = clump_by_distance(loci, order, distance_kb * 1000)
    excluded = order[~np.isin(order, kept)]
    log.exclude(traits[0].variant[excluded], f"within {distance_kb:,} kb of a stronger instrument")
    return kept


def _prune_by_ld(traits: Traits, ld: Floats, log: ExclusionLog) -> tuple[Traits, Floats]:
    validate_signed_ld(ld, traits[0].z)
    kept = prune_collinear_variants(ld, _get_strength(traits))
    log.exclude(np.delete(traits[0].variant, kept), "in near-perfect LD with stronger instruments")
    return _select_rows(traits, kept), ld[np.ix_(kept, kept)]


def _estimate_univariable(traits: Traits, ld: Floats | None, options: MrOptions, log: ExclusionLog) -> Json:
    exposure, outcome = traits
    effects = {"bx": exposure.beta, "se_x": exposure.se, "by": outcome.beta, "se_y": outcome.se}
    suite = run_mr_suite(**effects, ld=ld, model=options.model)
    mean_f = float(np.mean(exposure.z**2))
    if mean_f < WEAK_F:
        log.warn(f"The instruments are weak (mean F {mean_f:.1f}), which biases every estimate.")
    model = f"{options.model} effects" if len(exposure) > 1 else "Wald ratio"
    report: Json = {
        "ivw": _format_estimate(suite.ivw.effect) | {"model": model},
        "mean_f": mean_f,
        "not_testable": {name: reason for name, reason in suite.not_testable.items() if name in METHODS},
        "heterogeneity": _format_heterogeneity(suite.ivw),
        "weighted_median": suite.weighted_median and _format_estimate(suite.weighted_median),
    }
    if egger := suite.egger:
        intercept = egger.intercept and _format_estimate(egger.intercept)
        report["egger"] = _format_estimate(egger.effect) | {"intercept": intercept}
    if suite.leave_one_out:
        report["leave_one_out"] = [
            {"variant": variant} | _format_estimate(estimate)
            for variant, estimate in zip(exposure.variant.tolist(), suite.leave_one_out, strict=True)
        ]
    n_x, n_y = [np.full(len(exposure), float(n)) for n in options.n] if options.n else [exposure.n, outcome.n]
    if np.isnan(n_x + n_y).any():
        report["not_testable"]["steiger"] = "It needs both sample sizes: give --n."
    else:
        # Its error shows that the variants are not independent, which would invalidate the estimates too.
        direction = mr.run_steiger_test(**effects, n_x=n_x, n_y=n_y, ld=ld)
        report["steiger"] = asdict(direction) | {"exposure_causes_outcome": direction.exposure_causes_outcome}
    return report


def _estimate_multivariable(traits: Traits, ld: Floats | None, options: MrOptions, log: ExclusionLog) -> Json:
    *exposures, outcome = traits
    bx, se_x = (
        np.column_stack([exposure.beta for exposure in exposures]),
        np.column_stack([exposure.se for exposure in exposures]),
    )
    fit = mr.estimate_multivariable(bx=bx, by=outcome.beta, se_y=outcome.se, ld=ld, model=options.model)
    strengths = mr.compute_conditional_f(bx=bx, se_x=se_x, ld=ld)
    results = []
    for exposure, effect, f in zip(exposures, fit.effects, strengths, strict=True):
        description = {"exposure": exposure.source, "model": f"{options.model} effects", "conditional_f": f}
        results.append(description | _format_estimate(effect))
        if f < WEAK_F:
            log.warn(f"Given the other exposures, {exposure.source} is weakly instrumented (F {f:.1f}).")
    return {"multivariable": results, "heterogeneity": _format_heterogeneity(fit), "not_testable": {}}


def _format_estimate(estimate: Estimate) -> Json:
    return {name: getattr(estimate, name) for name in ("beta", "se", "ci_low", "ci_high", "p", "neg_log10_p")}


def _format_heterogeneity(fit: mr.WeightedFit) -> Json | None:
    q = fit.heterogeneity
    return {"q": q.value, "df": q.df, "p": q.p} if q else None
