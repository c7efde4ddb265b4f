"""Tabular outcomes: continuous, binary and time-to-event."""

from datetime import date

import numpy as np

from evidence.cohort.config import EventSection, OutcomeSection
from evidence.cohort.protocols import Events
from evidence.cohort.samples import UNMATCHED
from evidence.cohort.table_join import CohortFiles, JoinedTable, normalise_label
from evidence.errors import InputError
from evidence.io.tables.dates import is_date_text, parse_days
from evidence.io.tables.reader import TableFile
from evidence.typing import Floats, Ints

TRUE_LABELS = frozenset(
    {"1", "yes", "y", "true", "t", "case", "affected", "dead", "died", "deceased", "event"}
)
FALSE_LABELS = frozenset({"0", "no", "n", "false", "f", "control", "unaffected", "alive", "censored"})
YEARS_PER_UNIT = {"years": 1.0, "months": 1 / 12, "days": 1 / 365.25}
MAX_FOLLOW_UP_YEARS = 125

SCAN_SEVERITY = {"name": "severity", "kind": "scan_severity", "label": "scan-derived severity"}
HEART_DISEASE = {
    "name": "heart_disease",
    "kind": "icd10",
    "label": "a diagnosis of heart disease",
    # Hypertensive and ischaemic heart disease, cardiomyopathy, atrial fibrillation and heart failure.
    "codes": ["I11", "I13", "I20", "I21", "I22", "I23", "I24", "I25", "I42", "I43", "I48", "I50"],
}


def list_outcomes(files: CohortFiles, has_scans: bool) -> list[OutcomeSection]:
    """Return the configured outcomes; else MRI severity; else, in the benchmark layout, heart disease."""
    config = files.config
    has_diagnoses = bool(files.find_paths("diagnoses", config.diagnoses))
    for outcome in config.outcomes:
        if outcome.kind == "icd10" and not has_diagnoses:
            raise InputError(
                f"The outcome {outcome.name} needs diagnoses. Set `diagnoses.file` in the cohort's TOML."
            )
        if outcome.kind == "scan_severity" and not has_scans:
            raise InputError(
                f"The outcome {outcome.name} needs scans. Set `scans.folder` in the cohort's TOML."
            )
    if config.outcomes:
        return config.outcomes
    if has_scans:
        return [OutcomeSection.model_validate(SCAN_SEVERITY)]
    if has_diagnoses and config.diagnoses.file is None:
        files.add_note("There are no scans, so the outcome is a diagnosis of heart disease.")
        return [OutcomeSection.model_validate(HEART_DISEASE)]
    raise InputError(
        f"{files.directory} has no outcome. Complete an `[[outcomes]]` entry in the cohort's TOML or, in the "
        "benchmark layout, restore imaging/ or ehr_diagnoses.parquet."
    )


def read_outcome(
    files: CohortFiles, outcome: OutcomeSection, covariates: TableFile, genotype_rows: Ints
) -> Floats | Events:
    """An outcome with no `file` is read from the `covariates` table."""
    table = files.open_table("outcomes", outcome)
    if table is None:
        table = covariates
        outcome = outcome.model_copy(update={"id": outcome.id or files.config.covariates.id})
    column = table.require_column(outcome.column or outcome.name, setting="outcomes.column")
    if outcome.baseline and outcome.end and outcome.kind == "time_to_event":
        baseline, end = (
            table.require_column(bound, setting=f"outcomes.{key}") if isinstance(bound, str) else bound
            for key, bound in (("baseline", outcome.baseline), ("end", outcome.end))
        )
        columns = [column, *(bound for bound in (baseline, end) if isinstance(bound, str))]
        joined = files.join_table(table, "outcomes", outcome, columns).select_samples(genotype_rows)
        return _derive_events(joined, column, baseline, end)
    if outcome.time and outcome.kind == "time_to_event":
        time = table.require_column(outcome.time, setting="outcomes.time")
        return _parse_events(
            files.join_table(table, "outcomes", outcome, [column, time]).select_samples(genotype_rows),
            outcome,
            column,
            time,
        )
    joined = files.join_table(table, "outcomes", outcome, [column]).select_samples(genotype_rows)
    return (
        _parse_binary(joined, column, outcome.case)
        if outcome.kind == "binary"
        else joined.read_numbers(column)
    )


def read_events(files: CohortFiles, name: str, genotype_rows: Ints) -> Events | None:
    """Deaths or major cardiac events. The benchmark's table may hold either, both or neither."""
    section: EventSection = getattr(files.config, name)
    table = files.open_table(name, section)
    if table is None:
        return None
    if not section.model_fields_set and not (table.find_column(name) and table.find_column(f"{name}_years")):
        files.add_note(
            f"{table.path.name} lacks {name} or {name}_years. To map them, add a `[{name}]` section."
        )
        return None
    column = table.require_column(section.column or name, setting=f"{name}.column")
    time = table.require_column(section.time or f"{name}_years", setting=f"{name}.time")
    return _parse_events(
        files.join_table(table, name, section, [column, time]).select_samples(genotype_rows),
        section,
        column,
        time,
    )


def _parse_events(joined: JoinedTable, section: EventSection, column: str, time: str) -> Events:
    event = _parse_binary(joined, column, section.case)
    years = joined.read_numbers(time) * YEARS_PER_UNIT[section.time_unit]
    if np.any(years > MAX_FOLLOW_UP_YEARS):
        raise InputError(
            f"{joined.rows.file.describe_column(time)} is too long to be in {section.time_unit}. "
            "Set `time_unit` in the cohort's TOML."
        )
    if np.any(years < 0):
        joined.files.add_note(
            f"{joined.rows.file.describe_column(time)} has times before baseline, read as missing."
        )
    is_observed = ~np.isnan(event) & (years >= 0)
    return Events(np.where(is_observed, event, np.nan), np.where(is_observed, years, np.nan))


def _derive_events(joined: JoinedTable, column: str, baseline: date | str, end: date | str) -> Events:
    """Follow each sample from `baseline` to its date in `column`, or `end`. A prevalent case is missing."""

    def read_days(source: date | str) -> Floats:
        if isinstance(source, date):
            return np.where(joined.row == UNMATCHED, np.nan, source.toordinal())
        return parse_days(joined.read_text(source), joined.rows.file.describe_column(source))

    onset, start, stop = read_days(column), read_days(baseline), read_days(end)
    years = (np.where(onset <= stop, onset, stop) - start) * YEARS_PER_UNIT["days"]
    if np.any(onset <= start):
        joined.files.add_note(
            f"{joined.rows.file.describe_column(column)} has cases before baseline, which are left out."
        )
    return Events(np.where(years > 0, onset <= stop, np.nan), np.where(years > 0, years, np.nan))


def has_dates(levels: set[str]) -> bool:
    """Whether most `levels` are dates. UK Biobank writes a sentence for a case whose date is unknown."""
    return 2 * sum(map(is_date_text, levels)) > len(levels)


def _parse_binary(joined: JoinedTable, column: str, case: float | str | None) -> Floats:
    """1/2 coding needs an explicit `case`: PLINK's cases are 2, and many questionnaires' are 1."""
    labels = joined.read_labels(column)
    levels = set(np.unique(labels).tolist()) - {""}
    context = joined.rows.file.describe_column(column)
    if case is None and has_dates(levels):
        if levels & FALSE_LABELS:
            raise InputError(
                f"{context} mixes dates with 0 or no. List those under `missing` in the cohort's TOML."
            )
        joined.files.add_note(
            f"{context} holds dates, so anyone with a date is a case, and the others are not."
        )
        return np.where(joined.row == UNMATCHED, np.nan, labels != "")
    true_labels = TRUE_LABELS if case is None else {normalise_label(case)}
    if case is None and not levels <= TRUE_LABELS | FALSE_LABELS and len(levels) <= 2:
        raise InputError(
            f"{context} is not coded 0 and 1, or no and yes. "
            "Set `case` in the cohort's TOML to the value that means yes."
        )
    if len(levels) > 2 and not (case is None and levels <= TRUE_LABELS | FALSE_LABELS):
        raise InputError(
            f"{context} has more than two values. "
            "List those that mean unknown under `missing` in the cohort's TOML."
        )
    if case is not None and not levels & true_labels:
        raise InputError(f"{context} never holds the value given as `case`. Correct it in the cohort's TOML.")
    return np.where(labels == "", np.nan, np.isin(labels, list(true_labels)))
