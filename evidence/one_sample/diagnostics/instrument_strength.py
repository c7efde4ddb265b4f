"""Instrument strength: the F statistic and variance explained."""

from evidence.index.model import NO_LEAD, Molecules, PairEffects
from evidence.index.store import CohortIndex
from evidence.results import MIN_CELL_COUNT, Estimate, Instrument


def describe_instrument(
    index: CohortIndex, molecules: Molecules, row: int, signals: PairEffects, min_lead_z: float
) -> Instrument:
    """`signals` holds the lead and secondary variants, with effects from their joint fit."""
    lead, variants = molecules.loci.lead, index.variants
    variant, n = int(lead.variant[row]), int(molecules.n[row])
    if variant == NO_LEAD or n < MIN_CELL_COUNT:
        return Instrument(is_window_invalid=bool(lead.is_window_invalid[row]))
    effect = Estimate(beta=lead.beta[row], se=lead.se[row], n=n, outcome=molecules.names[row])
    is_secondary = signals.variant != variant
    chi2 = effect.z**2 + float(signals.z[is_secondary] @ signals.z[is_secondary])
    return Instrument(
        variant=variants.label[variant],
        effect_allele=variants.alt[variant],
        other_allele=variants.ref[variant],
        frequency=round(float(index.frequency[variant]), 4),
        effect=effect,
        f=chi2 / (1 + is_secondary.sum()),
        r2=chi2 / (chi2 + n) * molecules.residual_sd[row] ** 2,
        signals=[variants.label[variant], *variants.label[signals.variant[is_secondary]]],
        min_lead_f=min_lead_z**2,
        locus="gene_position" if lead.from_positions[row] else "inferred",
    )
