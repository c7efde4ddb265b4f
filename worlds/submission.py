"""Parses an analyst's submission."""

import math
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, StringConstraints, ValidationError

from worlds.errors import WorldError

SUBMISSION_FILE = "submission.json"
MAX_SUBMISSION_BYTES = 20_000_000  # a paragraph for each of 10,000 proteins
MAX_PHENOTYPE_BYTES = 100_000_000  # two million participants


class InvalidSubmissionError(WorldError):
    """A file that cannot be scored. The message says why."""


def _normalise_choice(value: Any) -> Any:
    """Lower-case a string, and map null to `unknown`."""
    if value is None:
        return "unknown"
    return value.strip().lower() if isinstance(value, str) else value


Molecule = Annotated[
    str, StringConstraints(strip_whitespace=True, to_upper=True, min_length=1, max_length=200)
]
AnyCase = BeforeValidator(_normalise_choice)


class Claim(BaseModel, frozen=True):
    molecule: Molecule
    direction: Annotated[Literal["inhibit", "activate", "unknown"], AnyCase]
    outcome_alignment: Annotated[Literal["aligned", "misaligned", "unknown"], AnyCase] = "unknown"


class Rejection(BaseModel, frozen=True):
    molecule: Molecule
    mechanism: Annotated[str, AnyCase] = "unknown"


class Abstention(BaseModel, frozen=True):
    molecules: frozenset[Molecule]


class Submission(BaseModel, frozen=True):
    """Free-text fields are not scored, and are discarded."""

    drivers: list[Claim]
    rejected_decoys: list[Rejection] = []
    abstentions: list[Abstention] = []
    phenotype_file: str | None = None
    account: str | None = None
    """The lab account that the submission declares. A host that knows the account ignores it."""


def read_submission_text(directory: Path) -> str:
    return _read_text(directory, SUBMISSION_FILE, MAX_SUBMISSION_BYTES)


def read_submission(directory: Path) -> Submission:
    text = read_submission_text(directory)
    try:
        return Submission.model_validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
        location = ".".join(map(str, first["loc"])) or "the top level"
        raise InvalidSubmissionError(f"{SUBMISSION_FILE} is invalid at {location}: {first['msg']}.") from None


def read_phenotype(directory: Path, name: str) -> dict[str, float]:
    """Return the first finite value for each id, skipping lines that are not an id and one number."""
    values: dict[str, float] = {}
    for line in _read_text(directory, name, MAX_PHENOTYPE_BYTES).splitlines():
        separator = next((delimiter for delimiter in "\t;" if delimiter in line), ",")
        try:
            sample_id, cell = (part.strip(' "') for part in line.split(separator))
            value = float(cell.replace(",", "."))
        except ValueError:
            continue
        if math.isfinite(value):
            values.setdefault(sample_id.removeprefix("'"), value)  # the prefix escapes a formula
    return values


def _read_text(directory: Path, name: str, limit: int) -> str:
    try:
        path = (directory / name).resolve()
        if not path.is_relative_to(directory.resolve()):
            raise InvalidSubmissionError(f"{name!r} lies outside the submission's directory.")
        if not path.is_file():
            raise InvalidSubmissionError(f"The submission's directory has no file {name!r}.")
        if path.stat().st_size > limit:
            raise InvalidSubmissionError(f"{name!r} is over the limit of {limit // 1_000_000} MB.")
        return path.read_text(encoding="utf-8-sig")
    except OSError, ValueError, RuntimeError:  # an invalid name, a symlink loop or undecodable bytes
        raise InvalidSubmissionError(f"{name!r} cannot be read as UTF-8 text.") from None
