"""The sections that only report what the sources returned."""

from collections.abc import Callable, Iterator
from dataclasses import fields

from cards.classifiers.robust_mr import NOMINAL_P
from cards.formatting import format_count, format_interval, format_list, format_p_value, format_value
from cards.model import Line, SectionKey
from cards.public_results import PublicResults
from cards.sections.citations import cite_line, describe_failure
from cards.sections.public.phrases import (
    MAX_LISTED_ROWS,
    cite_retrieved,
    format_code,
    format_log_p,
    format_published_estimate,
    format_source,
    list_distinct_estimates,
    shorten_text,
)
from evidence.results.public import ClinicalReport, Drug, Paper, Provenance, Retrieved

MODALITY_NAMES = {"SM": "small molecule", "AB": "antibody", "PR": "degrader", "OC": "other modalities"}
MAX_CONSTRAINED_LOEUF = 0.45
"""gnomAD's suggested threshold."""
STAGE_ORDER = ("APPROV", "PHASE_4", "PHASE_3", "PHASE_2_3", "PHASE_2", "PHASE_1_2", "PHASE_1", "EARLY", "")


def describe_genetics(results: PublicResults) -> Iterator[Line]:
    yield from describe_failure(results, "pair_evidence", "Genetic association")
    if evidence := results.pair_evidence:
        score = "none" if evidence.genetic_score is None else f"{evidence.genetic_score:.2f}"
        text = (
            f"genetic association score {score}, which excludes clinical precedence; "
            f"{format_count(evidence.gwas_count, 'GWAS credible set')} assigned to the gene; "
            f"{format_count(evidence.burden_count, 'burden test')}."
        )
        yield cite_retrieved(results, "pair_evidence", text, "genetic_score", "gwas_count", "burden_count")
        for locus in sorted(evidence.gwas, key=lambda row: -row.score)[:3]:
            text = (
                f"{locus.lead_variant_id} in {locus.study_id}: locus-to-gene score {locus.score:.2f}, "
                f"{format_log_p(locus.neg_log10_p)}."
            )
            yield cite_line(results, text, "pair_evidence.gwas")
        for test in evidence.burden[:3]:
            direction = ", ".join(
                format_code(each or "direction not stated")
                for each in (test.direction_on_target, test.direction_on_trait)
            )
            cohort = shorten_text(test.cohort or "an unnamed cohort")
            ratio = f"odds ratio {test.odds_ratio:.2g}, " if test.odds_ratio else ""
            text = (
                f"Burden test of {shorten_text(test.trait)} in {cohort}: "
                f"{direction}; {ratio}{format_log_p(test.neg_log10_p)}."
            )
            yield cite_line(results, text, "pair_evidence.burden")
    yield from describe_failure(results, "associations", "Curated associations")
    if catalog := results.associations:
        subject = "the disease near the gene" if results.is_protein else results.question.molecule
        strongest = "; ".join(
            f"{format_list(row.rsids, max_items=2) or 'no rsID'} "
            f"({row.study_id}, {format_log_p(row.neg_log10_p)})"
            for row in catalog.associations[:3]
        )
        text = f"{format_count(catalog.total_count, 'curated association')} with {subject}"
        text += f". Strongest: {strongest}." if strongest else "."
        yield cite_retrieved(results, "associations", text, "total_count", "associations")


def has_opposite_estimate(results: PublicResults) -> bool:
    """Whether our estimate and a published one are both nominally significant, with opposite signs."""
    ours = results.mr.primary if results.mr else None
    return any(
        ours and ours.p < NOMINAL_P and (row.p or 0) < NOMINAL_P and (row.beta or 0) * ours.beta < 0
        for row in results.published_estimates
    )


def describe_published_mr(results: PublicResults) -> Iterator[Line]:
    yield from describe_failure(results, "published_mr", "Published MR")
    if published := results.published_mr:
        estimates = list_distinct_estimates(results)
        if estimates:
            text = (
                f"{format_count(len(estimates), 'distinct estimate')}, nulls included. Units are not stated."
            )
        elif published.is_exposure_covered:
            text = "the exposure is covered, but has no complete estimate under the disease's names."
        else:
            text = "the exposure is not covered under this name."
        yield cite_retrieved(results, "published_mr", text, "estimates", "is_exposure_covered")
        for row in estimates[:MAX_LISTED_ROWS]:
            method = ", ".join(filter(None, [row.method, row.cis_or_trans, row.rsid]))
            text = (
                f"{row.exposure_study_id or row.exposure} on {shorten_text(row.outcome)} "
                f"({row.outcome_study_id}; {method}): {format_published_estimate(row)}."
            )
            yield cite_line(results, text, "published_mr.estimates")
        if len(estimates) > MAX_LISTED_ROWS:
            text = f"And {len(estimates) - MAX_LISTED_ROWS:,} with larger p-values, in the ledger."
            yield cite_line(results, text, "published_mr.estimates")
    yield from describe_failure(results, "replication", "OpenGWAS")
    if replication := results.replication:
        study, estimate = replication.study, replication.estimate
        if study and estimate:
            text = (
                f"Computed here on {study.id} from {format_source(replication.provenance)}, with "
                f"{format_count(replication.variant_count, 'variant')}: "
                f"{format_value(estimate, estimate.beta, signed=True)} "
                f"(95% CI {format_interval(estimate)}), p "
                f"{format_p_value(estimate.z)}, in its unit ({shorten_text(study.unit or 'not stated')}) per "
                "SD. The verdict does not read it."
            )
            yield cite_line(results, text, "replication.estimate", "replication.study")
        else:
            text = (
                f"no instrument was matched in {study.id}." if study else "no study has the disease's name."
            )
            yield cite_retrieved(results, "replication", text, "study")


def get_stage_rank(stage: str) -> int:
    """Return 0 for an approval, and larger numbers for earlier stages."""
    return next(rank for rank, prefix in enumerate(STAGE_ORDER) if stage.startswith(prefix))


def is_stopped(report: ClinicalReport) -> bool:
    return bool(report.stop_reason) or (report.status or "").upper() in (
        "TERMINATED",
        "WITHDRAWN",
        "SUSPENDED",
    )


def describe_drugs(results: PublicResults) -> Iterator[Line]:
    yield from describe_failure(results, "drugs", "Drugs and trials")
    if drugs := results.drugs:
        text = (
            f"{format_count(drugs.total_count, 'drug')} of this target. Precedence is not genetic evidence."
        )
        yield cite_retrieved(results, "drugs", text, "total_count")
        ordered = sorted(drugs.drugs, key=lambda drug: not any(r.is_for_disease for r in drug.reports))
        for drug in ordered[:MAX_LISTED_ROWS]:
            yield cite_line(results, _format_drug(drug, results.names.disease is not None), "drugs.drugs")
        stopped = [(drug, report) for drug in ordered for report in drug.reports if report.stop_reason]
        for drug, report in sorted(stopped, key=lambda pair: not pair[1].is_for_disease)[:3]:
            scope = ", for this disease" * report.is_for_disease
            text = (
                f"Stopped: {drug.name}, {report.id} ({format_code(report.stage)}{scope}): "
                f'"{shorten_text(report.stop_reason or "")}".'
            )
            yield cite_line(results, text, "drugs.drugs")
    yield from describe_failure(results, "chembl_drugs", "ChEMBL drugs")
    if chembl := results.chembl_drugs:
        names = [
            f"{drug.name or drug.id} ("
            + (
                f"approved {drug.first_approval_year}"
                if drug.first_approval_year
                else _format_phase(drug.max_phase)
            )
            + ", withdrawn" * drug.is_withdrawn
            + ")"
            for drug in chembl.drugs[:MAX_LISTED_ROWS]
        ]
        text = f"{format_count(chembl.total_count, 'drug')} of the protein, its complexes or its mRNA"
        text += f", for any disease: {format_list(names)}." if names else "."
        yield cite_retrieved(results, "chembl_drugs", text, "total_count", "drugs")


def _format_phase(phase: float | None) -> str:
    return f"phase {phase:g}" if phase and phase > 0 else "phase not stated"


def _format_drug(drug: Drug, has_disease: bool) -> str:
    actions = dict.fromkeys(
        format_code(each.action) + " (inferred by a language model)" * each.is_model_inferred
        for each in drug.mechanisms
        if each.action
    )
    text = f"{drug.name} ({', '.join([drug.modality.lower(), *actions])}): "
    if stages := [report.stage for report in drug.reports if report.is_for_disease]:
        text += f"{format_code(min(stages, key=get_stage_rank))} for this disease; "
    elif has_disease:
        text += "no report for this disease; "
    return f"{text}highest stage for any disease, {format_code(drug.max_stage)}."


def describe_safety(results: PublicResults) -> Iterator[Line]:
    yield from describe_failure(results, "target_profile", "Safety and tractability")
    if profile := results.target_profile:
        events = list(
            dict.fromkeys(
                shorten_text(each.event or "unnamed event", 60) for each in profile.safety_liabilities
            )
        )
        text = (
            f"safety liabilities: {format_list(events, max_items=8)}."
            if events
            else "no safety liability is listed, which does not show that the target is safe."
        )
        yield cite_retrieved(results, "target_profile", text, "safety_liabilities")
        criteria = "; ".join(
            f"{MODALITY_NAMES.get(code, code)}: {format_list(labels, max_items=3)}"
            for code, labels in profile.tractability.items()
            if labels
        )
        yield cite_line(
            results, f"Tractability: {criteria or 'no criterion is met'}.", "target_profile.tractability"
        )
    warnings = [
        f"{drug.name or drug.id} ({warning.type.lower()}, {warning.toxicity_class or 'class not stated'})"
        for drug in (results.chembl_drugs.drugs if results.chembl_drugs else [])
        for warning in drug.warnings
    ]
    if warnings:
        text = f"drug warnings: {format_list(list(dict.fromkeys(warnings)), max_items=MAX_LISTED_ROWS)}."
        yield cite_retrieved(results, "chembl_drugs", text, "drugs")
    yield from describe_failure(results, "constraint", "Genetic constraint")
    if constraint := results.constraint:
        text = "no loss-of-function constraint is available."
        if constraint.loeuf is not None:
            finding = "constrained" if constraint.loeuf < MAX_CONSTRAINED_LOEUF else "not called constrained"
            text = f"LOEUF {constraint.loeuf:.2f}, so loss of function is {finding}."
            text += f" Flags: {format_list(constraint.flags)}." if constraint.flags else ""
        yield cite_retrieved(results, "constraint", text, "loeuf", "flags")


def describe_literature(results: PublicResults) -> Iterator[Line]:
    for tool, label in (("papers", "Europe PMC"), ("scholar_papers", "Semantic Scholar")):
        yield from describe_failure(results, tool, f"Search of {label}")
        if search := getattr(results, tool):
            text = f"{format_count(search.total_count, 'search result')} for both names and MR."
            yield cite_retrieved(results, tool, text, "total_count")
    tool = next(
        (name for name in ("merged_papers", "papers", "scholar_papers") if getattr(results, name)), ""
    )
    for paper in getattr(results, tool).papers[:MAX_LISTED_ROWS] if tool else []:
        yield cite_line(results, _format_paper(paper), f"{tool}.papers")


def _format_paper(paper: Paper) -> str:
    identifier = f"PMID {paper.pubmed_id}" if paper.pubmed_id else paper.doi and f"doi {paper.doi}"
    facts = ", ".join(filter(None, [str(paper.year or ""), "preprint" * paper.is_preprint, identifier]))
    return f'"{shorten_text(paper.title)}"' + (f" ({facts})." if facts else ".")


def describe_sources(results: PublicResults) -> Iterator[Line]:
    cited: list[tuple[str, Provenance]] = [("names.provenance", each) for each in results.names.provenance]
    for field in fields(results):
        if isinstance(value := getattr(results, field.name), Retrieved):
            cited.append((f"{field.name}.provenance", value.provenance))
    if results.outcome_file and results.outcome_file.file:
        cited.append(("outcome_file.file", results.outcome_file.file.provenance))
    for path, provenance in {provenance.source: (path, provenance) for path, provenance in cited}.values():
        release = f"release {provenance.release}, " if provenance.release else ""
        mirror = " through a mirror" * provenance.via_mirror
        text = f"{provenance.attribution}: {release}retrieved on {provenance.retrieved_at.date()}{mirror}."
        yield cite_line(results, text, path)


TARGET_SECTIONS: dict[SectionKey, tuple[str, Callable[[PublicResults], Iterator[Line]]]] = {
    "published": ("Published MR", describe_published_mr),
    "drugs": ("Drugs and trials", describe_drugs),
    "safety": ("Safety and tractability", describe_safety),
}
"""The sections that any card on a real gene can have."""
