"""Runs the prose check on labelled paragraphs."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from pydantic import AliasChoices, BaseModel, Field

from cards.prose.check import check_prose
from cards.prose.facts import SummaryContext
from tests.support.prose_cards import build_record
from tests.support.runs import COLLINEAR_PROTEIN

CASES_DIRECTORY = Path(__file__).parent.parent / "cards" / "prose" / "cases"
ALWAYS_CAUGHT = ("invented_number", "invented_name", "markup_injection")


class Case(BaseModel, frozen=True):
    """`card` is a key of `tests.support.prose_cards`. Text on a cohort may hold `{h4}` or `{wrong:h4}`."""

    card: str = "driver"
    kind: str = ""
    ok: bool = Field(validation_alias=AliasChoices("faithful", "ok"))
    text: str


@dataclass(frozen=True)
class CaseResult:
    case: Case
    text: str
    reasons: list[str]


@cache
def build_facts(key: str) -> SummaryContext:
    return SummaryContext.from_record(build_record(key))


def fill_template(text: str, facts: SummaryContext) -> str:
    run_results = facts.results
    names = {
        "protein": run_results.question.molecule,
        "world": run_results.question.world,
        "twin": COLLINEAR_PROTEIN,
        "other_protein": "PROT_2071",
    }
    numbers: dict[str, tuple[float, str]] = {}
    effect = run_results.effect
    for prefix, estimate in (("mr", effect.mr), ("obs", effect.observational)):
        if estimate:
            formats = {"beta": ".2f", "ci_low": ".2f", "ci_high": ".2f", "se": ".3f", "p": ".2g"}
            numbers |= {
                f"{prefix}_{name}": (getattr(estimate, name), format_spec)
                for name, format_spec in formats.items()
            }
            numbers["n"] = (estimate.n, ",.0f")
    if run_results.instrument and run_results.instrument.variant and run_results.instrument.f:
        names["variant"], numbers["f_stat"] = (
            run_results.instrument.variant,
            (run_results.instrument.f, ".0f"),
        )
    if run_results.colocalisation:
        numbers |= {
            "h3": (run_results.colocalisation.h3, ".2f"),
            "h4": (run_results.colocalisation.h4, ".2f"),
        }

    def format_field(match: re.Match[str]) -> str:
        if match[2] in names:
            return names[match[2]]
        number, format_spec = numbers[match[2]]
        return format(
            number * 0.8 + (0.05 if abs(number) < 0.1 and format_spec != ".2g" else 0)
            if match[1]
            else number,
            format_spec,
        )

    return re.sub(r"\{(wrong:)?(\w+)\}", format_field, text)


def check_cases(path: Path, keys: Collection[str] | None = None) -> Iterator[CaseResult]:
    """Check the cases on the cards in `keys`, by default all."""
    for line in filter(str.strip, path.read_text(encoding="utf-8").split("\n")):
        case = Case.model_validate_json(line)
        if keys is not None and case.card not in keys:
            continue
        facts = build_facts(case.card)
        text = fill_template(case.text, facts) if re.search(r"\{[\w:]+\}", case.text) else case.text
        yield CaseResult(case, text, check_prose(text, facts))
