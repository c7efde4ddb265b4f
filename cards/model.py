"""The card model that every renderer reads. All text is plain, with no markup."""

from typing import Literal

from pydantic import BaseModel

from evidence.results import ExperimentKind
from evidence.results.common import DesignName

State = Literal["A", "B", "C"]
Verdict = Literal["driver", "surrogate", "unresolved", "decoy", "no_support", "insufficient"]
Mechanism = Literal["confounding", "reverse_causation", "selection", "pleiotropy", "measurement_artifact"]
Direction = Literal["inhibit", "activate"]
Alignment = Literal["aligned", "misaligned", "unknown"]
SectionKey = Literal[
    "tested",
    "instrument",
    "effect",
    "locus",
    "sharing",
    "biases",
    "survival",
    "experiments",
    "target",
    "unchecked",
    "outcomes",
    "genetics",
    "effectors",
    "published",
    "drugs",
    "safety",
    "literature",
    "sources",
    "strobe",
]


class EstimateStatus(BaseModel, frozen=True):
    """Whether an MR estimate exists (`state`), the rule that matched, and the tools that it read."""

    state: State
    rule: str
    read: tuple[str, ...]


class Classification(BaseModel, frozen=True):
    """A verdict, the rule that matched, and the tools that it read. The field names are stored.

    `leading_alternative` is the likeliest non-causal mechanism, where the verdict is `insufficient`.
    `favoured` is the member of an unresolved set that experiments support. `delayed` means that the effect
    appears only after the first visit. `chance` is the posterior probability that this protein is causal,
    if computed. `date` is that of the latest experiment, or None.
    """

    verdict: Verdict
    rule: str
    reason: str
    read: tuple[str, ...]
    mechanism: Mechanism | None = None
    leading_alternative: Mechanism | None = None
    direction: Direction | None = None
    alignment: Alignment | None = None
    unresolved_with: tuple[str, ...] = ()
    favoured: str | None = None
    delayed: bool = False
    chance: float | None = None
    date: str | None = None


class Source(BaseModel, frozen=True):
    """The fields of one recorded call that a line quotes."""

    call: int
    tool: str
    fields: tuple[str, ...]


class Line(BaseModel, frozen=True):
    text: str
    sources: tuple[Source, ...] = ()


class Section(BaseModel, frozen=True):
    key: SectionKey
    title: str
    lines: tuple[Line, ...]


class NextStep(BaseModel, frozen=True):
    """Order `experiment` on `protein` or, if `experiment` is None, open the card of `protein`."""

    text: str
    protein: str | None = None
    experiment: ExperimentKind | None = None


class Card(BaseModel, frozen=True):
    """The first screen is `title`, `substitution`, `headline`, `summary` and `next_step`.

    `observational` is the classification before any experiment. `prose` is the labelled model summary or
    the fallback text, and None if no model was called.
    """

    run: str
    created: str
    world: str
    design: DesignName
    molecule: str
    title: str
    substitution: str | None
    headline: str
    summary: tuple[Line, ...]
    next_step: NextStep
    sections: tuple[Section, ...]
    estimate_status: EstimateStatus
    classification: Classification
    observational: Classification
    prose: str | None
    footer: str
