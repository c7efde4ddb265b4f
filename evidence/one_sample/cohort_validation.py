"""Validates a cohort before analysis. Reports only aggregates, with small cells suppressed."""

import numpy as np
from pydantic import BaseModel

from evidence.cohort.loader import FileDataset
from evidence.cohort.protocols import Assays, Events, MoleculeKind, OutcomeSpec
from evidence.cohort.samples import MIN_CELL_COUNT, format_sample_count
from evidence.index.assay_matrices import find_skip_reasons, standardise_rows
from evidence.index.design_matrix import make_design
from evidence.index.storage import concatenate_records
from evidence.io.genotypes.variants import MISSING_CALL
from evidence.one_sample.models.batch_effects import compare_centres, flag_mixed_units
from evidence.parallel import split_rows
from evidence.progress import Progress, ignore_progress
from evidence.typing import Floats, Ints

KINDS: tuple[MoleculeKind, ...] = ("protein", "transcript", "metabolite")
MAX_LISTED_NAMES = 1000


class MeasurementSummary(BaseModel, frozen=True):
    """Variants or molecules. `skipped` names the first of those that are empty or constant."""

    count: int
    missing_share: float
    skipped_count: int
    skipped: list[str]


class CohortReport(BaseModel, frozen=True):
    """Sample counts are strings, so that a small one can be "fewer than 10"."""

    people: int
    matched: dict[str, str]
    outcomes: dict[str, str]
    measured: dict[str, MeasurementSummary]
    missing_covariates: dict[str, str]
    collinear_covariates: list[str]
    unit_mixing: list[str]
    unsupported: dict[str, str]
    notes: list[str]


def validate_cohort(dataset: FileDataset, progress: Progress = ignore_progress) -> CohortReport:
    """Read every file except the MRI images, which also detects truncation."""
    covariates, outcomes = dataset.read_covariates(), summarise_outcomes(dataset)
    unsupported = _list_unsupported_checks(dataset, covariates.centre)
    measured = {"variants": _summarise_variants(dataset, progress)}
    unit_mixing: list[str] = []
    for kind in KINDS:
        if assays := dataset.open_assays(kind):
            measured[f"{kind}s"], mixed_units = _summarise_molecules(
                assays, covariates.centre, progress, f"Reading {kind}s"
            )
            unit_mixing += mixed_units
    dataset.read_targetability()
    dataset.read_other_measures()
    missing_counts = dataset.covariate_table.count_missing(dataset.genotype_rows)
    matched = {dataset.files.genotypes.name: dataset.files.samples.ids, **dataset.files.matched}
    return CohortReport(
        people=len(dataset.sample_ids),
        matched={file: format_sample_count(len(samples)) for file, samples in matched.items()},
        outcomes=outcomes,
        measured=measured,
        missing_covariates={
            name: format_sample_count(count) for name, count in missing_counts.items() if count
        },
        collinear_covariates=make_design(covariates, np.empty((len(dataset.sample_ids), 0))).dropped.tolist(),
        unit_mixing=unit_mixing,
        unsupported=unsupported,
        notes=dataset.notes,
    )


def summarise_outcomes(dataset: FileDataset) -> dict[str, str]:
    """Describe each outcome's sample counts."""
    return {outcome.name: _summarise_outcome(dataset, outcome) for outcome in dataset.outcomes}


def _summarise_outcome(dataset: FileDataset, outcome: OutcomeSpec) -> str:
    if outcome.kind == "scan_severity":
        return f"{format_sample_count(len(dataset.find_mri_images(1)))} people have a scan"
    if outcome.kind == "icd10" and (diagnoses := dataset.read_diagnoses()):
        is_case = np.any([np.strings.startswith(diagnoses.code, code) for code in outcome.codes], axis=0)
        return _format_case_counts(
            np.isin(np.arange(len(dataset.sample_ids)), diagnoses.sample_index[is_case]).astype(float),
            "cases",
        )
    values = dataset.read_outcome(outcome)
    if isinstance(values, Events):
        return _format_case_counts(values.event, "events")
    if outcome.kind == "binary":
        return _format_case_counts(values, "cases")
    worse = "higher" if outcome.higher_is_worse else "lower"
    return f"known for {format_sample_count(int(np.isfinite(values).sum()))} people; {worse} is worse"


def _format_case_counts(values: Floats, noun: str) -> str:
    cases, controls = (format_sample_count(int(np.sum(values == code))) for code in (1, 0))
    return f"{cases} {noun} and {controls} others"


def _summarise_variants(dataset: FileDataset, progress: Progress) -> MeasurementSummary:
    count = missing = skipped_count = 0
    skipped: list[str] = []
    for block in dataset.iter_genotypes():
        # Adding one wraps the missing code to 0, which takes it out of the maximum.
        constant = block.codes.min(axis=1).astype(int) + 1 >= (block.codes + np.uint8(1)).max(axis=1)
        count += len(constant)
        missing += int(np.count_nonzero(block.codes == MISSING_CALL))
        skipped_count += int(constant.sum())
        skipped += block.variants.label[constant][: MAX_LISTED_NAMES - len(skipped)].tolist()
        progress("Reading genotypes", dataset.get_genotype_progress())
    missing_fraction = round(missing / (count * len(dataset.sample_ids)), 3)
    return MeasurementSummary(
        count=count, missing_share=missing_fraction, skipped_count=skipped_count, skipped=skipped
    )


def _summarise_molecules(
    assays: Assays, centre: Ints, progress: Progress, stage: str
) -> tuple[MeasurementSummary, list[str]]:
    """Also return the molecules whose units appear to differ between centres."""
    count, observed_count = len(assays.names), 0
    skipped: list[str] = []
    differences = []
    for block in split_rows(count, len(centre)):
        values, scales = standardise_rows(assays.read_block(block.start, block.stop))
        names, usable = (
            np.array(assays.names[block]),
            np.array(find_skip_reasons(scales, MIN_CELL_COUNT)) == "",
        )
        observed_count += int(scales.n.sum())
        skipped += names[~usable].tolist()
        differences.append(compare_centres(values, centre))
        progress(stage, block.stop / count)
    mixed_units = np.array(assays.names)[flag_mixed_units(concatenate_records(differences))].tolist()
    missing_fraction = round(1 - observed_count / (count * len(centre)), 3)
    return MeasurementSummary(
        count=count,
        missing_share=missing_fraction,
        skipped_count=len(skipped),
        skipped=skipped[:MAX_LISTED_NAMES],
    ), mixed_units


def _list_unsupported_checks(dataset: FileDataset, centre: Ints) -> dict[str, str]:
    unmapped_count = len(dataset.proteins.names) - sum(
        gene.chrom is not None for gene in dataset.read_genes().values()
    )
    requirements = {
        "True cis windows": (
            not unmapped_count,
            f"{unmapped_count:,} proteins have no gene position, so loci are inferred",
        ),
        "Centre and batch effects": (centre.any(), "no `covariates.centre`, or only one centre"),
        "Survival alignment": (dataset.read_events("death"), "no deaths"),
        "Effects of medication": (dataset.read_medications(), "no medications"),
        "Agreement with transcripts": (dataset.open_assays("transcript"), "no transcripts"),
        "Starting from a metabolite": (dataset.open_assays("metabolite"), "no metabolites"),
    }
    if any(outcome.kind == "scan_severity" for outcome in dataset.outcomes):
        requirements |= {
            "Major cardiac events": (dataset.read_events("mace"), "no `[mace]` follow-up"),
            "Agreement with diagnoses": (dataset.read_diagnoses(), "no diagnoses"),
            "Progression between visits": (dataset.find_mri_images(2), "no scans from a second visit"),
        }
    else:
        requirements["Surrogacy and delayed effects"] = (False, "only an outcome from scans has these")
    return {check: reason for check, (present, reason) in requirements.items() if not present}
