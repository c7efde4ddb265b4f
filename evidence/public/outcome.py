"""Reads the outcome's rows, and finds the scale of their effects."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from evidence.genomics.associations import Associations, ExclusionLog, create_associations
from evidence.io.summary_statistics import ReadOptions, open_summary_statistics
from evidence.io.summary_statistics.layout import MAX_LINEAR_BINARY_SD
from evidence.results.common import SMALLEST_EFFECT_SD, SMALLEST_ODDS_RATIO
from evidence.results.public import FileSlice, GwasStudy, Trait
from evidence.results.two_sample import OutcomeStudy, Study
from evidence.trait_names import find_trait
from evidence.two_sample.colocalisation import estimate_trait_sd

MIN_LOG_ODDS_SD = 1.5
"""Standard errors of log odds imply a trait SD of at least 2, and those of a standardised trait about 1."""
TYPICAL_FREQUENCY = 0.3


@dataclass(frozen=True)
class OutcomeRows:
    """`rows` are on the scale that `study` states."""

    study: OutcomeStudy
    rows: Associations


def describe_study(study: GwasStudy, name: str) -> Study:
    year = (study.publication_date or "")[:4]
    author = " ".join(filter(None, [study.first_author, year]))
    largest_group = max(study.ancestries, key=lambda group: study.ancestries[group] or 0, default=None)
    return Study(
        name=name,
        label=name,
        file=study.id,
        citation=", ".join(filter(None, [study.id, author, study.biosample])),
        n=study.sample_count,
        ancestry=largest_group and largest_group.upper(),
        cohorts=study.cohorts or ["UKB"] * study.project.upper().startswith("UKB"),
    )


def read_outcome(
    file_slice: FileSlice | None, study: GwasStudy, disease: Trait, log: ExclusionLog
) -> OutcomeRows:
    """Effects are log odds if the file has odds ratios, or if the study has cases and errors that fit."""
    rows, has_ratios = create_associations(0, build="GRCh38", source=study.id), False
    if file_slice and file_slice.rows:
        with TemporaryDirectory() as directory:
            path = Path(directory, study.id)
            path.write_text(file_slice.text, encoding="utf-8")
            file = open_summary_statistics(path, ReadOptions(build="GRCh38"))
            rows, has_ratios = file.read_all(log), "ratio" in file.layout.columns
    implied_sd = _estimate_implied_sd(rows, study)
    case_fraction = study.case_count / study.sample_count if study.case_count and study.sample_count else None
    has_log_odds_errors = not len(rows) or (implied_sd or 0) >= MIN_LOG_ODDS_SD
    is_log_odds = has_ratios or (bool(study.case_count) and has_log_odds_errors)
    if case_fraction and implied_sd and implied_sd < MAX_LINEAR_BINARY_SD and not has_ratios:
        rows, is_log_odds = rows.convert_to_log_odds(case_fraction), True
        log.warn(f"{study.id} used a linear model, so its effects were converted to log odds.")
    if disease.is_measurement:
        trait = find_trait(disease.name.removesuffix(" measurement"))
        higher_is_worse = trait.higher_is_worse if trait and not study.case_count else None
    else:
        # Without cases, the study may be of a score or an age, whose direction is unknown.
        higher_is_worse = True if study.case_count or has_ratios else None
    outcome = OutcomeStudy(
        **describe_study(study, disease.name).model_dump(exclude={"trait_sd"}),
        trait_sd=None if is_log_odds else implied_sd,
        scale="log_odds" if is_log_odds else "unit",
        higher_is_worse=higher_is_worse,
        case_count=study.case_count or None,
        # On an unknown scale, 0 keeps any interval from excluding the smallest effect of interest.
        smallest_effect=math.log(SMALLEST_ODDS_RATIO)
        if is_log_odds
        else SMALLEST_EFFECT_SD * (implied_sd or 0),
    )
    return OutcomeRows(outcome, rows)


def _estimate_implied_sd(rows: Associations, study: GwasStudy) -> float | None:
    """In a file with no frequencies, the row with the smallest standard error is taken to be common."""
    if not len(rows):
        return None
    if not np.isfinite(rows.minor_frequency).any():
        rows = replace(rows.select([int(rows.se.argmin())]), minor_frequency=np.array([TYPICAL_FREQUENCY]))
    return estimate_trait_sd(rows, study.sample_count)
