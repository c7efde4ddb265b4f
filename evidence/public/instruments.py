"""Chooses the credible sets that may instrument an exposure, and the outcome's regions that they need."""

import re

import numpy as np

from evidence.genomics.regions import pack_loci
from evidence.results.public import CredibleSet, CredibleSets, CredibleSetVariant
from evidence.results.public_analysis import CandidateSets
from evidence.sources.tabix import Region
from evidence.stats.p_values import compute_normal_z
from evidence.two_sample.instruments import CLUMP_DISTANCE, clump_by_distance

P_THRESHOLD = 5e-8
COLOCALISATION_FLANK = 250_000
MAX_PROXY_DISTANCE = 20_000
"""From a lead variant to another of its set that may replace it. It bounds what is read from the file."""
BLOOD_PATTERN = re.compile(r"blood|plasma|serum", re.IGNORECASE)


def has_conflicting_signs(variant: CredibleSetVariant) -> bool:
    return (variant.reported_beta or 0) * (variant.rescaled_beta or 0) < 0


def get_effect(variant: CredibleSetVariant) -> tuple[float, float]:
    """Return the beta and standard error, in SD, of a variant that `list_usable_variants` returned."""
    assert variant.rescaled_beta is not None and variant.rescaled_se is not None
    return variant.rescaled_beta, variant.rescaled_se


def list_usable_variants(credible_set: CredibleSet) -> list[CredibleSetVariant]:
    """Return the variants with a genome-wide significant effect of undisputed sign, lead first."""
    min_z = float(compute_normal_z(P_THRESHOLD))
    variants = [
        variant
        for variant in credible_set.variants
        if variant.rescaled_beta
        and variant.rescaled_se
        and abs(variant.rescaled_beta) / variant.rescaled_se >= min_z
        and not has_conflicting_signs(variant)
    ]
    return sorted(variants, key=lambda variant: (not variant.is_lead, -variant.posterior_probability))


def select_candidate_sets(loci: CredibleSets, is_cis: bool) -> list[CredibleSet]:
    """Return the sets that may supply an instrument, in order of preference.

    Sets of one locus are not independent and have no LD matrix. A protein therefore has each study's
    strongest set, blood first, of which one is used. A metabolite has the strongest set of each locus.
    """
    usable = [credible_set for credible_set in loci.credible_sets if list_usable_variants(credible_set)]
    if not usable:
        return []
    if is_cis:
        strongest: dict[str, CredibleSet] = {}
        for credible_set in loci.credible_sets:
            strongest.setdefault(credible_set.study_id, credible_set)
        blood_ids = {study.id for study in loci.studies if BLOOD_PATTERN.search(study.biosample or "")}
        candidates = [each for each in usable if each is strongest[each.study_id]]
        return sorted(candidates, key=lambda each: each.study_id not in blood_ids)
    leads = [list_usable_variants(credible_set)[0] for credible_set in usable]
    chromosomes = np.array([lead.chromosome for lead in leads])
    positions = np.array([lead.position for lead in leads])
    kept = clump_by_distance(pack_loci(chromosomes, positions), np.arange(len(leads)), CLUMP_DISTANCE)
    return [usable[index] for index in kept.tolist()]


def report_candidates(candidate_sets: list[CredibleSet]) -> CandidateSets:
    return CandidateSets(credible_set_ids=[credible_set.id for credible_set in candidate_sets])


def get_colocalisation_region(candidate_sets: list[CredibleSet]) -> Region:
    lead = list_usable_variants(candidate_sets[0])[0]
    return Region(
        lead.chromosome, max(1, lead.position - COLOCALISATION_FLANK), lead.position + COLOCALISATION_FLANK
    )


def list_regions(loci: CredibleSets, is_cis: bool) -> list[Region]:
    """Return the regions to read from the outcome's file. There must be a candidate set."""
    candidate_sets = select_candidate_sets(loci, is_cis)
    regions = [get_colocalisation_region(candidate_sets)] if is_cis else []
    for credible_set in loci.credible_sets if is_cis else candidate_sets:
        if variants := list_usable_variants(credible_set):
            lead = variants[0]
            positions = [
                v.position for v in variants if abs(v.position - lead.position) <= MAX_PROXY_DISTANCE
            ]
            regions.append(Region(lead.chromosome, min(positions), max(positions)))
    return regions


def is_in_region(variant: CredibleSetVariant, region: Region) -> bool:
    return variant.chromosome == region.chromosome and region.start <= variant.position <= region.end
