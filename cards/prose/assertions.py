"""Reads what each clause of a sentence asserts: a topic, and a stance towards it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from cards.prose import lexicon
from cards.prose.tokens import is_in_vocabulary

Stance = Literal["affirmed", "possible", "denied", "doubted", "unshown", "unknown", "supposed"]
ASIDE_TOKEN = "FIGURES"
"""Replaces a parenthesis that holds numbers."""
OPPOSITES: dict[Stance, Stance] = {
    "affirmed": "denied",
    "denied": "affirmed",
    "doubted": "affirmed",
    "unshown": "possible",
}


@dataclass(frozen=True)
class Assertion:
    topic: str
    stance: Stance


@dataclass(frozen=True)
class Clause:
    """`outcomes` holds the tokens of the outcomes that the clause is about.

    `has_aside` means that numbers in a parenthesis were removed from `text`.
    """

    text: str
    assertions: frozenset[Assertion]
    outcomes: tuple[str, ...]
    has_aside: bool

    @property
    def stance(self) -> Stance:
        return read_stance(self.text, len(self.text))


def read_clauses(sentence: str, outcomes: tuple[str, ...] = ()) -> Iterator[Clause]:
    """Yield the clauses of a normalised `sentence`. `outcomes` are those of the previous clause."""
    is_conditional, exposure_sign = False, 0
    texts = list(_split_clauses(sentence))
    named = [tuple(re.findall(r"OUTCOME\d+", text)) for text in texts]
    outcomes = next(filter(None, named), outcomes)
    for index, (marked, tokens) in enumerate(zip(texts, named, strict=True)):
        text = marked.replace(f" {ASIDE_TOKEN}", "")
        outcomes = tokens or outcomes
        assertions, exposure_sign = _read_direction(text, exposure_sign, sentence)
        for topic, pattern in lexicon.TOPICS.items():
            for match in pattern.finditer(text):
                stance = read_stance(text, match.end())
                if topic in lexicon.PROPOSABLE_TOPICS and lexicon.PROPOSAL.search(text):
                    stance = "supposed"
                elif topic.startswith("not "):
                    stance = OPPOSITES.get(stance, "supposed")
                assertions.add(Assertion(topic.removeprefix("not "), stance))
        if any(assertion.topic in lexicon.NOT_ADVICE_TOPICS for assertion in assertions):
            assertions = {
                assertion
                for assertion in assertions
                if not assertion.topic.startswith("advice") or assertion.stance == "affirmed"
            }
        if (
            judgement := lexicon.JUDGEMENT.search(text)
            if not assertions - {Assertion("strong_instrument", "affirmed")}
            else None
        ):
            stance = read_stance(text, judgement.end())
            assertions |= {
                Assertion("effect", OPPOSITES.get(stance, "supposed") if judgement["against"] else stance)
            }
        if is_conditional or lexicon.IF.match("".join(texts[index + 1 : index + 2])):
            assertions = {_weaken(assertion) for assertion in assertions}
        is_conditional |= bool(lexicon.IF.match(text))
        yield Clause(text, frozenset(assertions), outcomes, has_aside=text != marked)


def _weaken(assertion: Assertion) -> Assertion:
    """The consequent of a condition is only possible. Topics that need a card's line are not weakened."""
    is_weakened = assertion.stance == "affirmed" and assertion.topic not in lexicon.UNRECORDED_TOPICS
    return Assertion(assertion.topic, "possible") if is_weakened else assertion


def get_source(text: str) -> str:
    """Return the prefix of a topic that is about one estimate only."""
    return "observed_" if lexicon.OBSERVATIONAL.search(text) else "mr_" * bool(lexicon.GENETIC.search(text))


def read_stance(text: str, position: int) -> Stance:
    """Return the stance of the clause `text` towards the term at `position`."""
    before, after = text[:position], text[position:]
    if lexicon.SUPPOSITION.search(text) or lexicon.CONDITION.search(before):
        return "supposed"
    if lexicon.UNEXCLUDED.search(text):
        return "possible"
    if lexicon.UNKNOWN.search(text):
        return "unknown"
    if lexicon.UNSHOWN.search(before) or lexicon.LATER_UNSHOWN.search(text):
        return "unshown"
    negation_count = len(lexicon.NEGATION.findall(before)) + bool(lexicon.LATER_NEGATION.search(after))
    if negation_count % 2:
        return "doubted" if lexicon.PROBABLE.search(text) or lexicon.POSSIBLE.search(text) else "denied"
    return "possible" if lexicon.POSSIBLE.search(before) or " possible" in after else "affirmed"


def _split_clauses(sentence: str) -> Iterator[str]:
    """A comma, a colon or "and" ends a clause only if there is a predicate on both sides."""
    asides = [
        aside if not word or (word.islower() and is_in_vocabulary(word)) else f"{word} {aside}"
        for word, aside in re.findall(r"(?:\b([a-z]\w*|OUTCOME\d+) )?\(([^()]*)\)", sentence)
    ]
    host = re.sub(
        r" ?\([^()]*\)", lambda aside: f" {ASIDE_TOKEN}" * bool(re.search(r"\b\d", aside[0])), sentence
    )
    for part in lexicon.CLAUSE_BOUNDARY.split(";".join([host, *asides])):
        clause = ""
        for fragment in re.split(r"(?=[,:] (?!or )| and )", part):
            ends_phrase = fragment.startswith(",") and re.match(
                r"[ ,]*(?:with|because|despite|if|nor)\b", clause
            )
            if ends_phrase or (lexicon.PREDICATE.search(clause) and lexicon.PREDICATE.search(fragment)):
                yield clause
                clause = ""
            clause += fragment
        if re.search(r"\w", clause):
            yield clause


def _read_direction(text: str, inherited_sign: int, sentence: str) -> tuple[set[Assertion], int]:
    """Return the assertions on a direction, and the sign of the change in the exposure that `text` names.

    A topic ends in the sign of the effect of more of the exposure, or of the advised change.
    """
    assertions, changes = set[Assertion](), list(lexicon.EXPOSURE_CHANGE.finditer(text))
    signs = [
        -1 if re.search(rf"\b(?:{lexicon.DOWN}|{lexicon.INHIBIT})\b", change[0]) else 1 for change in changes
    ]
    sign = signs[0] if signs else inherited_sign
    rest = lexicon.EXPOSURE_CHANGE.sub(lambda match: " " * len(match[0]), text)
    rest = lexicon.NOT_A_CHANGE.sub(lambda match: " " * len(match[0]), rest)
    rest, benefit_count = lexicon.BENEFICIAL_CHANGE.subn(lambda match: " " * len(match[0]), rest)
    is_survival = lexicon.SURVIVAL.search(text)
    for match in lexicon.OUTCOME_CHANGE.finditer(rest):
        measure, _, trend = str(match.lastgroup).partition("_")
        product, stance = (sign or 1) * (1 if trend == "up" else -1), read_stance(text, match.end())
        if (
            measure in ("death", "life")
            and not changes
            and (benefit_count or (not sign and stance != "affirmed"))
        ):
            assertions.add(
                Assertion("opposed" if (measure == "death") == (trend == "up") else "aligned", stance)
            )
        elif measure in ("death", "life"):
            assertions.add(Assertion(f"mortality{product if measure == 'death' else -product:+}", stance))
        elif (measure == "harm" and not is_survival) or lexicon.OUTCOME.search(rest):
            source = get_source(text)
            assertions.add(Assertion(f"{source}{measure}{product:+}", stance))
            if stance in ("affirmed", "possible") and not lexicon.ASSOCIATION.search(
                text if changes else sentence
            ):
                assertions.add(Assertion("effect", stance))
    if not assertions and not lexicon.NOT_ADVICE.search(text):
        for change, change_sign in zip(changes, signs, strict=True):
            if not re.match(r"(?:more|less|higher|high|low|elevated|greater)\b", change[0]):
                stance = read_stance(text, change.end())
                stance = "possible" if stance == "affirmed" and " would " in text else stance
                assertions.add(Assertion(f"advice{change_sign:+}", stance))
    if len(set(signs)) > 1 and not any(assertion.topic.startswith("advice") for assertion in assertions):
        assertions.add(Assertion("both_directions", read_stance(text, changes[-1].start())))
    return assertions, sign
