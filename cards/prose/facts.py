"""What text is checked against: a card's claims, with the quantities and assertions of each."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from typing import Any

from cards.build import build_card
from cards.claims import Claim, list_claims
from cards.designs.registry import load_design
from cards.formatting import NEGATED_PREFIX, RATIO_NAMES
from cards.model import Card
from cards.prose.assertions import Clause, read_clauses
from cards.prose.findings import Findings
from cards.prose.lexicon import CAVEAT
from cards.prose.quantities import METHODS, Quantity, is_same_value, read_quantities
from cards.prose.tokens import get_content_stems, is_in_vocabulary, normalise_text, split_sentences
from cards.run_results import RecordedResults
from evidence.results import Estimate
from ledger.models import RunRecord

QUOTATION = re.compile(r'".*"', re.DOTALL)
"""A source's free text, such as a paper's title, which supports no statement."""


@dataclass(frozen=True)
class ParsedClaim:
    claim: Claim
    stems: frozenset[str]
    clauses: tuple[Clause, ...]
    quantities: tuple[Quantity, ...]

    @property
    def is_required(self) -> bool:
        """Whether this is the verdict or one of its caveats, which a summary must state."""
        if self.claim.section != "summary":
            return self.claim.section == "verdict"
        return any(CAVEAT.search(clause.text) for clause in self.clauses)


@dataclass(frozen=True)
class SummaryContext:
    """`tokens` maps a lower-case name to its token, and `findings` maps an outcome's token to its results."""

    card: Card
    results: RecordedResults
    tokens: dict[str, str]
    findings: dict[str | None, Findings]

    @classmethod
    def from_record(cls, record: RunRecord) -> SummaryContext:
        card, (design, results) = build_card(record), load_design(record)
        data: dict[str, Any] = (
            design.serialise(results)
            | card.classification.model_dump()
            | {
                "failed": results.failures,
                "state": card.estimate_status.state,
                "next_experiment": card.next_step.experiment,
            }
        )
        card_text = " ".join(claim.text for claim in list_claims(card))
        tokens = dict.fromkeys(re.findall(r"\b\d{4}-\d\d-\d\d\b", card_text), "DATE")
        tokens |= dict.fromkeys(re.findall(r"\b[\dXY]+(?:[:_]\d+)(?:[:_][ACGT]+){2}\b", card_text), "VARIANT")
        tokens |= (
            {card.world: "COHORT"}
            if not card.world.isalpha() or not is_in_vocabulary(card.world.lower())
            else {}
        )
        tokens |= dict.fromkeys([*card.observational.unresolved_with, *(data.get("nominated") or ())], "PEER")
        rows = {row["outcome"]: row for row in data.get("outcomes") or ()}
        findings: dict[str | None, Findings] = {}
        for index, (name, label, worse_sign) in enumerate(_list_outcomes(results)):
            tokens |= dict.fromkeys([label, name] if label else [], f"OUTCOME{index}")
            row = rows.get(name)
            row_data = row | {"mr": row, "coloc": row, "instrument": row} if row else data
            if label.startswith(NEGATED_PREFIX):
                tokens[label.removeprefix(NEGATED_PREFIX)], worse_sign = f"OUTCOME{index}", -1
                negated = [key for key in ("mr", "observational") if data.get(key)]
                row_data = data | {key: data[key] | {"beta": -data[key]["beta"]} for key in negated}
            findings[f"OUTCOME{index}"] = Findings(row_data, worse_sign)
        findings[None] = Findings(data, 0) if rows else findings["OUTCOME0"]
        tokens |= {card.molecule: "PROTEIN"}
        return cls(card, results, {name.lower(): token for name, token in tokens.items()}, findings)

    @cached_property
    def claims(self) -> dict[str, ParsedClaim]:
        return {
            claim.id: self._parse_claim(claim)
            for claim in list_claims(self.card)
            if claim.section != "strobe"
        }

    @cached_property
    def stems(self) -> frozenset[str]:
        return get_content_stems(self.card.title.lower()) | frozenset(
            stem for parsed in self.claims.values() for stem in parsed.stems
        )

    def _parse_claim(self, claim: Claim) -> ParsedClaim:
        claim = claim.model_copy(update={"text": QUOTATION.sub("", claim.text)})
        sentences = [normalise_text(sentence, self.tokens) for sentence in split_sentences(claim.text)]
        if claim.section == "published":
            sentences = [f"published {sentence}" for sentence in sentences]
        outcomes = tuple(re.findall(r"OUTCOME\d+", " ".join(sentences))[:1])
        printed = [quantity for sentence in sentences for quantity in read_quantities(sentence)]
        if not any(
            quantity.role == "ci_low" or quantity.analyses & {*METHODS, "allele", "power"}
            for quantity in printed
        ):
            printed = [
                replace(quantity, role=None) if quantity.role == "estimate" else quantity
                for quantity in printed
            ]
        if claim.section == "published":
            printed = [replace(quantity, method="published") for quantity in printed]
        exact = [
            quantity
            for source in claim.sources
            for field in source.fields
            for quantity in _list_exact_quantities(self._get_field(source.tool, field), printed)
        ]
        clauses = tuple(clause for sentence in sentences for clause in read_clauses(sentence, outcomes))
        return ParsedClaim(claim, get_content_stems(" ".join(sentences)), clauses, (*printed, *exact))

    def _get_field(self, tool: str, path: str) -> object:
        value = getattr(self.results, tool, None)
        for name in path.split("."):
            value = value.get(name) if isinstance(value, dict) else getattr(value, name, None)
        return value


def _list_outcomes(results: Any) -> Iterator[tuple[str, str, int]]:
    """Yield each outcome's name, label and the sign of a change for the worse. The primary one is first."""
    if cohort := getattr(results, "cohort", None):
        keys = dict.fromkeys(
            [cohort.primary, *(key for key in cohort.outcomes if key not in ("death", "measured"))]
        )
        yield from ((cohort.outcomes[key].label, cohort.outcomes[key].label, 1) for key in keys)
        return
    scan = getattr(results, "outcome_scan", None)
    for pair in scan.pairs if scan else [results]:
        if outcome := getattr(getattr(pair, "studies", None), "outcome", None):
            yield outcome.name, outcome.label, {True: 1, False: -1, None: 0}[outcome.higher_is_worse]
        else:
            yield results.question.outcome, results.question.outcome, 0


def _list_exact_quantities(value: object, printed: list[Quantity]) -> Iterator[Quantity]:
    """Yield the unrounded values of a cited field, labelled like the `printed` number that quotes it."""
    if isinstance(value, float):
        for quantity in printed:
            if is_same_value(
                quantity, exact := replace(quantity, value=Decimal(value), step=Decimal(0), bound=None)
            ):
                yield exact
    if not isinstance(value, Estimate):
        return
    convert = (lambda number: math.exp(min(number, 50))) if value.scale in RATIO_NAMES else float
    for quantity in printed:
        exact = replace(quantity, value=Decimal(convert(value.beta)), step=Decimal(0))
        if quantity.role in ("estimate", "odds", "hazard") and is_same_value(quantity, exact):
            derived = {"ci_low": convert(value.ci_low), "ci_high": convert(value.ci_high)}
            derived |= {"se": value.se, "p": value.p, "z": value.z}
            derived |= {"percent_change": abs(float(exact.value) - 1)} if value.scale in RATIO_NAMES else {}
            yield exact
            yield from (replace(exact, role=role, value=Decimal(number)) for role, number in derived.items())
