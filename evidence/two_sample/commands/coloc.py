"""`targetcard coloc`: match two traits over one region, colocalise them, and fine-map if LD is given."""

from dataclasses import asdict, dataclass, replace

import numpy as np

from evidence.errors import InputError
from evidence.genomics.associations import Associations, ExclusionLog
from evidence.genomics.harmonisation import harmonise_associations
from evidence.genomics.regions import get_spans, parse_region
from evidence.io.summary_statistics import FileLayout
from evidence.stats import coloc, susie
from evidence.stats.ld import LdMismatchError
from evidence.two_sample.colocalisation import MAX_LOCUS_LENGTH, MIN_LOG_ODDS_SD, estimate_trait_sd
from evidence.two_sample.commands.inputs import CommandInputs, Json, use_file_ids
from evidence.typing import Ints

LEAD_Z = 4  # losing a trait's strongest variant matters if it is a signal at all


@dataclass(frozen=True)
class ColocOptions:
    """Pairs hold a value for each trait. With no `p12`, each method has its own default."""

    sdy: tuple[float, float] | None
    case_control: tuple[bool, bool]
    p1: float
    p2: float
    p12: float | None
    region: str | None
    n: tuple[int, int] | None
    panel_size: int | None = None


def run_coloc(inputs: CommandInputs, options: ColocOptions) -> Json:
    priors = coloc.Priors(options.p1, options.p2, options.p12 or coloc.DEFAULT_PRIORS.p12)
    log = ExclusionLog()
    first_file, second_file = inputs.files
    first = use_file_ids(
        first_file.read_region(parse_region(options.region), log)
        if options.region
        else first_file.read_all(log)
    )
    _require_one_region(first)
    exclusion_reason = None if options.region else f"not in {first.source}"
    second = second_file.read_matching(first, log, inputs.chain, exclusion_reason)
    rows, aligned = _align_traits(first, second, inputs, log, needs_signs=False)
    if not len(rows):
        raise InputError(f"The two files have no usable variant in common ({log.format_counts()}).")
    _warn_if_lead_is_excluded(first, rows, log)
    scales: list[Json] = []
    factors = []
    for side, trait in enumerate([first.select(rows), aligned]):
        if options.n:
            trait = replace(trait, n=np.full(len(trait), float(options.n[side])))
        layout = inputs.files[side].layout
        is_binary = options.case_control[side] or bool(layout.is_binary) or side in inputs.case_fractions
        if side in inputs.case_fractions or (is_binary and layout.is_linear_binary):
            trait = trait.convert_to_log_odds(
                inputs.case_fractions.get(side) or _get_case_fraction(trait, side)
            )
        sdy = options.sdy[side] if options.sdy else None
        scales.append({"file": trait.source} | _choose_scale(trait, layout, is_binary, sdy, log))
        factors.append(
            coloc.compute_log_bayes_factors(beta=trait.beta, se=trait.se, prior_sd=scales[-1]["prior_sd"])
        )
    priors = priors.adjust_for_variant_count(len(rows))
    result = coloc.colocalise_traits(factors[0], factors[1], priors)
    return {
        **_format_posteriors(result),
        "variants": len(rows),
        "lead": {
            "variant": str(first.variant[rows[result.shared.argmax()]]),
            "given_h4": float(result.shared.max()),
        },
        "traits": scales,
        "priors": asdict(priors),
        "sensitivity": asdict(coloc.compute_prior_sensitivity(factors[0], factors[1], priors)),
        "fine_mapped": inputs.ld_path and _fine_map_traits(first, second, inputs, options),
        "files": inputs.describe_files(),
        **log.to_json(),
    }


def _require_one_region(trait: Associations) -> None:
    spans = get_spans(trait.locus)
    if len(spans) > 1 or (spans and spans[0].end - spans[0].start > MAX_LOCUS_LENGTH):
        raise InputError(
            f"The variants of {trait.source} span more than one region of {MAX_LOCUS_LENGTH // 10**6} Mb. "
            "Colocalisation is for one locus: choose it with --region."
        )


def _align_traits(
    first: Associations, second: Associations, inputs: CommandInputs, log: ExclusionLog, needs_signs: bool
) -> tuple[Ints, Associations]:
    """Return the shared rows of `first`, and `second` aligned to them."""
    has_alleles = all(file.layout.has_alleles for file in inputs.files)
    matched = harmonise_associations(
        first,
        second,
        log,
        same_strand=inputs.same_strand,
        keep_ambiguous=not (needs_signs and has_alleles),
        chain=inputs.chain,
    )
    return matched.reference_indices, matched.other


def _warn_if_lead_is_excluded(trait: Associations, kept_rows: Ints, log: ExclusionLog) -> None:
    lead = int(np.abs(trait.z).argmax())
    if abs(trait.z[lead]) > LEAD_Z and lead not in kept_rows:
        log.warn(
            f"{trait.variant[lead]}, the strongest variant of {trait.source}, was dropped. "
            "It may be the causal one."
        )


def _get_case_fraction(trait: Associations, side: int) -> float:
    fractions = trait.case_count / trait.n
    if np.isnan(fractions).all():
        raise InputError(
            f"{trait.source} has effects from a linear model of a binary trait. Converting them to log odds "
            f"needs the fraction of cases: give --case-fraction {side + 1}:FRACTION."
        )
    return float(np.nanmedian(fractions))


def _choose_scale(
    trait: Associations, layout: FileLayout, is_binary: bool, sdy: float | None, log: ExclusionLog
) -> Json:
    """Return the prior SD of a true effect, in the units of the file, and its origin."""
    log_odds_scale = {"scale": "log odds", "sdy": None, "prior_sd": coloc.CASE_CONTROL_PRIOR_SD}
    if is_binary:
        return log_odds_scale
    if sdy:
        origin = "given"
    elif sdy := estimate_trait_sd(trait, None):
        origin = "estimated"
        if layout.format_name == "REGENIE" and sdy >= MIN_LOG_ODDS_SD:
            log.warn(
                f"{trait.source} is taken as case-control: REGENIE does not record the trait's type, and its "
                f"standard errors are {sdy:.3g} times those of a standardised trait. If not, give --sdy."
            )
            return log_odds_scale
    else:
        origin, sdy = "assumed", 1.0
        log.warn(f"The trait of {trait.source} is taken to have SD 1. If not, give --sdy or --case-control.")
    return {"scale": f"SD {origin}", "sdy": sdy, "prior_sd": coloc.QUANTITATIVE_PRIOR_SD * sdy}


def _fine_map_traits(
    first: Associations, second: Associations, inputs: CommandInputs, options: ColocOptions
) -> Json:
    """Signs matter here, so fewer variants may be usable. A mismatch with LD fails this part alone."""
    log = ExclusionLog()
    rows, aligned = _align_traits(first, second, inputs, log, needs_signs=True)
    ld = inputs.read_ld(first.select(rows), log)
    rows = rows[ld.indices]
    _warn_if_lead_is_excluded(first, rows, log)
    names = first.variant[rows].tolist()
    priors = coloc.Priors(options.p1, options.p2, options.p12 or susie.SIGNAL_PRIORS.p12)
    report = {"variants": len(rows), "priors": asdict(priors), "error": None, **log.to_json()}
    fine_maps = []
    for side, trait in enumerate([first.select(rows), aligned.select(ld.indices)]):
        n = options.n[side] if options.n else _get_sample_size(trait)
        try:
            fine_maps.append(
                susie.fit_susie_rss(z=trait.z, ld=ld.r, n=n, names=names, panel_size=options.panel_size)
            )
        except LdMismatchError as mismatch:
            return report | {"error": f"{trait.source}: {mismatch}", "credible_sets": None, "pairs": None}
    return report | {
        "credible_sets": [
            [_format_credible_set(credible_set, names) for credible_set in fine_map.credible_sets]
            for fine_map in fine_maps
        ],
        "pairs": [
            {"first": names[pair.first.lead], "second": names[pair.second.lead]}
            | _format_posteriors(pair.colocalisation)
            for pair in susie.colocalise_signals(fine_maps[0], fine_maps[1], priors)
        ],
    }


def _get_sample_size(trait: Associations) -> float:
    if np.isnan(trait.n).all():
        raise InputError(
            f"Fine-mapping needs the sample size of {trait.source}. Give --n, or add a column n."
        )
    return float(np.nanmedian(trait.n))


def _format_credible_set(credible_set: susie.CredibleSet, names: list[str]) -> Json:
    return {
        "variants": [names[index] for index in credible_set.variants],
        "coverage": credible_set.coverage,
        "purity": credible_set.purity,
    }


def _format_posteriors(result: coloc.Colocalisation) -> Json:
    return {name: getattr(result, name) for name in ("h0", "h1", "h2", "h3", "h4")}
