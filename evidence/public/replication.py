"""Repeats MR on an outcome study in OpenGWAS, which needs an API key."""

import re

import numpy as np

from evidence.genomics.associations import ExclusionLog, create_associations
from evidence.genomics.harmonisation import harmonise_associations
from evidence.public import instruments
from evidence.public.pair_analysis import create_variant_table
from evidence.results.common import Estimate
from evidence.results.public import CredibleSets, Trait
from evidence.results.public_analysis import Replication
from evidence.sources import opengwas
from evidence.sources.client import SourceClient
from evidence.stats.mr import estimate_ivw

RSID_PATTERN = re.compile(r"rs\d{1,15}")


def replicate_estimate(client: SourceClient, loci: CredibleSets, is_cis: bool, disease: Trait) -> Replication:
    """Use the lead variants, matched by rsID, in the largest study that has the disease's name."""
    search = opengwas.search_studies(client, [disease.name, *disease.synonyms])
    replication = Replication(provenance=search.provenance, study=next(iter(search.studies), None))
    leads = {
        credible_set.lead_rsids[0]: lead
        for credible_set in instruments.select_candidate_sets(loci, is_cis)[: 1 if is_cis else None]
        if (lead := instruments.list_usable_variants(credible_set)[0]).is_lead
        and RSID_PATTERN.fullmatch("".join(credible_set.lead_rsids[:1]))
    }
    if replication.study is None or not leads:
        return replication
    associations = opengwas.fetch_associations(client, replication.study.id, list(leads)).associations
    rows = [row for row in associations if row.rsid in leads and row.beta is not None and (row.se or 0) > 0]
    if not rows:
        return replication
    exposure = create_variant_table(
        list(leads.values()),
        rsid=[int(rsid[2:]) for rsid in leads],
        beta=[lead.rescaled_beta for lead in leads.values()],
    )
    outcome = create_associations(
        len(rows),
        rsid=[int(row.rsid[2:]) for row in rows],
        effect_allele=[row.effect_allele for row in rows],
        other_allele=[row.other_allele or "" for row in rows],
        frequency=[row.effect_allele_frequency or np.nan for row in rows],
        beta=[row.beta for row in rows],
        se=[row.se for row in rows],
        source="OpenGWAS",
    )
    matched = harmonise_associations(exposure, outcome, ExclusionLog())
    if not len(matched.other):
        return replication
    bx = exposure.beta[matched.reference_indices]
    effect = estimate_ivw(bx=bx, by=matched.other.beta, se_y=matched.other.se).effect
    estimate = Estimate(
        beta=effect.beta,
        se=effect.se,
        n=replication.study.sample_count or 0,
        outcome=disease.name,
        scale="unit",
    )
    return replication.model_copy(update={"variant_count": len(bx), "estimate": estimate})
