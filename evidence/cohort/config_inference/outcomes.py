"""Infers outcomes. A setting that could reverse a card's direction is left to the user."""

import re
from typing import Any

import tomli_w

from evidence.cohort.biobank_fields import FIRST_OCCURRENCE_FIELDS, parse_field
from evidence.cohort.config_inference.table_roles import (
    CATEGORIES,
    CENTRE,
    LABORATORY,
    NUMBERS,
    DetectedTable,
)
from evidence.cohort.covariates import COMPONENT_PATTERN
from evidence.cohort.outcomes import FALSE_LABELS, TRUE_LABELS, has_dates
from evidence.cohort.samples import ID_COLUMNS
from evidence.io.tables.reader import UNNAMED, normalise_column_name

OutcomeSettings = dict[str, Any]
"""An `[[outcomes]]` entry, in which None stands for a setting that only the user can give."""

SETTING_HINTS = {
    "higher_is_worse": "true or false",
    "case": "the value that means the disease or event",
    "codes": 'ICD-10 prefixes, as in ["I42", "I50"]',
}
MAX_ENABLED_OUTCOMES, MAX_INFERRED_OUTCOMES = 10, 30
NON_OUTCOME_COLUMNS = (*ID_COLUMNS, UNNAMED, "FID", "imaged", "__index_level_0__")
RISK_FACTOR = (
    r"(genetic|reported|inferred)?(sex|gender).*|.*(sex|gender)|.*(smok|ethnic|ancestry).*|p(22001|20160).*"
)
FIRST_OCCURRENCE = r".*first(reported|occurr[ea]nce|diagnos).*"
TIME = r".*(time|follow|years|months|days).*|tte.*"
GENERAL_TIME = r"(follow|up|fu|surv(ival)?|time|years|months|days|to|event|tte)+"
DEATH = r"death|died|dead|deceased|mortality"
FAVOURABLE_STATE = (
    r"alive|surviv(ed|or)|healthy|control(led)?|censor(ed)?|respon(se|der|ded)|remission|recovered|free|no"
)
"""Words in the name of a column whose true value may be the healthier state."""


def infer_outcomes(tables: list[DetectedTable], has_diagnoses: bool) -> list[OutcomeSettings]:
    """The likeliest default first: complete, from a table that is not the covariates', and not death."""
    named = {outcome["name"]: outcome for table in tables for outcome in _infer_table_outcomes(table)}
    if has_diagnoses:
        named.setdefault("diagnosis", {"name": "diagnosis", "kind": "icd10", "codes": None})

    def rank_outcome(outcome: OutcomeSettings) -> tuple[bool, ...]:
        is_covariate = "covar" in outcome.get("file", "").lower()
        return None in outcome.values(), is_covariate, bool(re.fullmatch(DEATH, outcome["name"]))

    return sorted(named.values(), key=rank_outcome)[:MAX_INFERRED_OUTCOMES]


def infer_death_settings(outcomes: list[OutcomeSettings]) -> OutcomeSettings | None:
    for outcome in outcomes:
        if "time" in outcome and re.fullmatch(DEATH, outcome["name"]) and None not in outcome.values():
            return {key: value for key, value in outcome.items() if key not in ("name", "kind")}
    return None


def format_outcomes(outcomes: list[OutcomeSettings]) -> list[str]:
    """Return TOML blocks. An incomplete outcome is commented out."""
    blocks = [
        "# The first outcome is the default. To use one that is commented out, complete and uncomment it."
    ]
    for index, outcome in enumerate(outcomes):
        complete = tomli_w.dumps({key: value for key, value in outcome.items() if value is not None})
        incomplete = [f"{key} =   # {SETTING_HINTS[key]}" for key, value in outcome.items() if value is None]
        prefix = "# " if incomplete or index >= MAX_ENABLED_OUTCOMES else ""
        blocks.append(
            "".join(f"{prefix}{line}\n" for line in ["[[outcomes]]", *complete.splitlines(), *incomplete])
        )
    return blocks


def _infer_table_outcomes(detected: DetectedTable) -> list[OutcomeSettings]:
    """Return an outcome per numeric or binary column that is not a covariate."""
    excluded = {
        detected.id,
        *detected.match_columns(
            NUMBERS,
            CATEGORIES,
            CENTRE,
            LABORATORY,
            RISK_FACTOR,
            COMPONENT_PATTERN,
            *map(normalise_column_name, NON_OUTCOME_COLUMNS),
        ),
    }
    values = {
        column: _collect_values(detected, column) for column in detected.columns if column not in excluded
    }
    dates = [column for column, levels in values.items() if has_dates(levels)]
    values = {column: levels for column, levels in values.items() if column not in dates}
    events = [
        column
        for column, levels in values.items()
        if len(levels) == 2 or (len(levels) > 2 and levels <= TRUE_LABELS | FALSE_LABELS)
    ]
    numbers = [
        column
        for column, levels in values.items()
        if len(levels) > 2 and not detected.head.is_non_numeric(column)
    ]
    times = [column for column in numbers if re.fullmatch(TIME, normalise_column_name(column))]
    outcomes = [_make_outcome(detected, column, "binary") for column in dates if _is_first_occurrence(column)]
    for column in events:
        outcome = _make_outcome(detected, column, "binary")
        if time := _find_time_column(column, events, times):
            unit = next((unit for unit in ("days", "months") if unit in time.lower()), "years")
            outcome |= {"kind": "time_to_event", "time": time, "time_unit": unit}
        reversible = any(re.fullmatch(FAVOURABLE_STATE, word) for word in outcome["name"].split("_"))
        is_unambiguous = values[column] <= TRUE_LABELS | FALSE_LABELS and not reversible
        is_unambiguous &= parse_field(column) is None  # A field id does not say that it is a disease.
        outcomes.append(outcome if is_unambiguous else outcome | {"case": None})
    measures = [column for column in numbers if column not in times + events]
    return outcomes + [
        _make_outcome(detected, column, "number") | {"higher_is_worse": None} for column in measures
    ]


def _is_first_occurrence(column: str) -> bool:
    if field := parse_field(column):
        return field.id in FIRST_OCCURRENCE_FIELDS
    return bool(re.fullmatch(FIRST_OCCURRENCE, normalise_column_name(column)))


def _make_outcome(detected: DetectedTable, column: str, kind: str) -> OutcomeSettings:
    name = re.sub(r"^[^a-z]+", "", re.sub(r"[^a-z0-9]+", "_", column.lower()))[:40].rstrip("_")
    return {"name": name or "outcome", "kind": kind, **detected.settings, "column": column}


def _collect_values(detected: DetectedTable, column: str) -> set[str]:
    """In the table's first rows, without the commonest codes for "missing"."""
    texts = detected.head.encode_levels(column)[0].tolist()
    return {re.sub(r"[.,]0+$", "", text.lower()) for text in texts} - {"", "-1", "-3", "-9"}


def _find_time_column(event: str, events: list[str], times: list[str]) -> str | None:
    """A time that is named after the event; or the table's only one, for its only event or for death."""
    stem = re.sub("event|status|incident", "", normalise_column_name(event))
    if named := [time for time in times if stem and stem in normalise_column_name(time)]:
        return named[0]
    general = [time for time in times if re.fullmatch(GENERAL_TIME, normalise_column_name(time))]
    belongs = len(events) == 1 or not stem or re.fullmatch(DEATH, stem)
    return general[0] if len(general) == 1 and belongs else None
