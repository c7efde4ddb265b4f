"""Checks sentences against a card's claims. A statement that no claim supports is rejected."""

import math
import re
from collections.abc import Iterator, Sequence

from cards.claims import VERDICT_ID
from cards.prose import lexicon
from cards.prose.assertions import Assertion, Clause, get_source, read_clauses
from cards.prose.facts import ParsedClaim, SummaryContext
from cards.prose.findings import TRUE, UNRECORDED
from cards.prose.markup import MAX_TEXT_LENGTH, find_markup
from cards.prose.quantities import NUMBER, Quantity, is_same_role, is_same_value, read_quantities
from cards.prose.tokens import (
    get_content_stems,
    get_stem,
    is_in_vocabulary,
    list_words,
    load_stems,
    mask_names,
    normalise_text,
    split_sentences,
)

MAX_REASON_COUNT = 8
MIN_OVERLAP = 0.5
"""The fraction of a clause's content words that a claim must have for the clause to restate it."""
FREE_GROUPS = ("The field", "Irregular forms", "More and less, better and worse")
OPEN_VERDICTS = ("unresolved", "insufficient")
MAX_NEW_WORDS = 3
"""The content words that a clause on a known topic may have beyond the card's and the field's."""
IDENTIFIER = re.compile(r"rs\d+|gcst\d+")
STANDARD_TERM = re.compile(
    r"[IFPNQ]|R2|H[0-4]|PP[0-4H]*|MRI?|CIs?|SDs?|SE|HR|OR|LD|DNA|m?RNA|IVW|SNPs?|GWAS|FDR|[pe]?QTLs?|NOT|\d+E"
    r"|Mendelian|Randomi[sz]ation|Egger|Steiger|Cox|Wald|Bayes(?:ian)?|Bonferroni|PROTEIN|PEER"
    r"|COHORT|DATE|VARIANT|OUTCOME\d+"
)
ROLE_LABELS = {"ci_low": "lower limit", "ci_high": "upper limit", "h3": "PP.H3", "h4": "PP.H4", "f": "F"}
METHOD_LABELS = {"mr": "MR", "egger": "MR-Egger"}


def check_prose(text: str, facts: SummaryContext, claim_ids: Sequence[str] | None = None) -> list[str]:
    """Return the reasons to reject `text`, or an empty list. `claim_ids` defaults to every claim."""
    if len(text) > MAX_TEXT_LENGTH:
        return [f"It is longer than {MAX_TEXT_LENGTH:,} characters."]
    if not re.search(r"[A-Za-z]", text):
        return ["It is empty."]
    claims = [facts.claims[claim_id] for claim_id in (facts.claims if claim_ids is None else claim_ids)]
    return list(dict.fromkeys(_find_violations(text, facts, claims)))[:MAX_REASON_COUNT]


def _find_violations(text: str, facts: SummaryContext, claims: list[ParsedClaim]) -> Iterator[str]:
    card_sentences = {sentence for parsed in claims for sentence in split_sentences(parsed.claim.text)}
    card_text = " ".join([facts.card.title, *(parsed.claim.text for parsed in facts.claims.values())])
    names = {*re.findall(r"\w[\w:.-]*\w", card_text), *re.findall(r"\w+", card_text)}
    outcomes: tuple[str, ...] = ()
    for sentence in split_sentences(text):
        normalised = normalise_text(sentence, facts.tokens)
        clauses = list(read_clauses(normalised, outcomes))
        previous_outcome, outcomes = next(iter(outcomes), None), clauses[-1].outcomes if clauses else outcomes
        if sentence in card_sentences:
            continue
        masked = mask_names(sentence, facts.tokens)
        if markup := find_markup(
            masked, {name for name in names if name in masked and not NUMBER.fullmatch(name)}
        ):
            yield f"It holds markup, a link or a symbol ({markup[:20]!a}). Only plain sentences pass."
            continue
        yield from (f"The card does not name {name}." for name in _find_unknown_names(masked, names))
        if len(facts.findings) == 2 or facts.card.design == "one_sample":
            previous_outcome = "OUTCOME0"
        for quantity in read_quantities(normalised, previous_outcome):
            yield from _check_quantity(quantity, claims)
        has_claim = bool(NUMBER.search(normalised)) or any(clause.assertions for clause in clauses)
        for clause in clauses:
            yield from _check_clause(clause, facts, claims, is_in_claim=has_claim)


def _find_unknown_names(sentence: str, names: set[str]) -> Iterator[str]:
    for match in re.finditer(r"\b\w*[A-Z]\w*", sentence):
        is_initial = match[0].istitle() and re.search(
            r"(?:^|[:(\u2014] ?)[\"'\u201c]?$", sentence[: match.start()]
        )
        if not (
            is_initial
            or match[0] in names
            or match[0].upper() in names - {"A"}
            or STANDARD_TERM.fullmatch(match[0])
        ):
            yield match[0]


def _check_quantity(stated: Quantity, claims: list[ParsedClaim]) -> Iterator[str]:
    candidates = [
        recorded for parsed in claims for recorded in parsed.quantities if is_same_role(stated, recorded)
    ]
    if any(is_same_value(stated, recorded) for recorded in candidates):
        return
    if not candidates or stated.role is None:
        yield f"The card has no number {stated.written} in that role."
        return
    method = METHOD_LABELS.get(stated.method or "", stated.method) if stated.role == "estimate" else None
    label = " ".join(filter(None, [method, ROLE_LABELS.get(stated.role, stated.role)]))
    yield f"{stated.written} is given as the {label}, which is {candidates[0].written.lstrip('+')}."


def _check_clause(
    clause: Clause, facts: SummaryContext, claims: list[ParsedClaim], *, is_in_claim: bool
) -> Iterator[str]:
    """`is_in_claim` means that the sentence has a number or a topic, which a short comment may accompany."""
    stems, quote = get_content_stems(clause.text), _quote_clause(clause, facts)
    restated = [
        parsed
        for parsed in claims
        if len(stems & parsed.stems)
        >= min(MIN_OVERLAP * len(stems), 2 if parsed.claim.section == "drugs" else math.inf)
    ]
    for word in list_words(clause.text):
        sources = claims if IDENTIFIER.fullmatch(word) or word in lexicon.SOURCE_NAMES else restated
        is_known = is_in_vocabulary(word) or word in facts.card.title.lower().split()
        if not is_known and not any(get_stem(word) in parsed.stems for parsed in sources):
            yield f'{quote}: no claim of the card says this about "{word}".'
    for assertion in sorted(clause.assertions, key=lambda assertion: assertion.topic):
        sources = claims if assertion.topic in lexicon.METHOD_TOPICS else restated
        if not _is_supported(assertion, clause, facts) and not _is_restated(assertion, clause, sources):
            topic = assertion.topic.rstrip("+-1").replace("_", " ")
            yield f"{quote}: the card does not support this ({topic}, {assertion.stance})."
    if not _is_within_card(clause, facts, restated, is_in_claim=is_in_claim):
        yield f"{quote}: no claim of the card says this."


def _is_within_card(
    clause: Clause, facts: SummaryContext, restated: list[ParsedClaim], *, is_in_claim: bool
) -> bool:
    """Return whether `clause` adds nothing to its topics and numbers.

    A clause with neither must restate a claim, express doubt, or comment in the card's own words.
    """
    stems = get_content_stems(clause.text)
    new_stems = stems - facts.stems
    new_word_count = len(new_stems.difference(*(load_stems()[group] for group in FREE_GROUPS)))
    is_doubt = clause.stance == "unknown" and (
        is_in_claim or facts.card.classification.verdict in OPEN_VERDICTS
    )
    if (
        clause.assertions
        or clause.has_aside
        or NUMBER.search(clause.text)
        or is_doubt
        or clause.stance == "supposed"
    ):
        return new_word_count <= MAX_NEW_WORDS
    is_negated = clause.stance not in TRUE
    if sources := _find_nearest_clauses(stems, restated):
        return new_word_count <= 1 and any((source.stance not in TRUE) == is_negated for source in sources)
    return not new_stems and (is_in_claim or not is_negated)


def _find_nearest_clauses(stems: frozenset[str], claims: list[ParsedClaim]) -> list[Clause]:
    """Return the clauses of `claims` that share the most of `stems`, if that is two or more, or all."""
    counts = {
        source: len(stems & get_content_stems(source.text)) for parsed in claims for source in parsed.clauses
    }
    max_count = max([*counts.values(), 1 if len(stems) == 1 else 2])
    return [source for source, count in counts.items() if count == max_count]


def _is_supported(assertion: Assertion, clause: Clause, facts: SummaryContext) -> bool:
    """Return whether the typed results allow `assertion` on every outcome that `clause` is about."""
    topic = assertion.topic
    if topic == "significant" and lexicon.SURVIVAL.search(clause.text):
        topic = "survival" if assertion.stance in TRUE else "aligned"
    elif topic == "significant" and "the association" in clause.text and facts.card.design == "one_sample":
        topic = "observed_significant"
    elif topic.startswith(("level", "significant")):
        topic = (get_source(clause.text) + topic).replace("mr_significant", "significant")
    return all(
        assertion.stance in facts.findings.get(outcome, facts.findings[None]).stances.get(topic, UNRECORDED)
        for outcome in clause.outcomes or [None]
    )


def _is_restated(assertion: Assertion, clause: Clause, claims: list[ParsedClaim]) -> bool:
    """Return whether a clause of `claims` makes `assertion` about the same names or in the same words."""
    sources = [
        source
        for parsed in claims
        for source in parsed.clauses
        if assertion in source.assertions
        and (not source.outcomes or {*clause.outcomes} <= {*source.outcomes})
    ]
    if assertion.topic in lexicon.UNRECORDED_TOPICS:
        terms = lexicon.TOPICS[assertion.topic].findall(clause.text)
        texts = [
            source.text for source in sources if any(get_stem(term)[:6] in source.text for term in terms)
        ]
        names = [
            word
            for word in list_words(clause.text)
            if not is_in_vocabulary(word)
            and word not in lexicon.SOURCE_NAMES
            and not lexicon.TOPICS["tractability"].fullmatch(word)
        ]
        names = [] if assertion.topic in lexicon.METHOD_TOPICS else names
        return bool(texts) and all(any(name in text for text in texts) for name in names)
    stems = get_content_stems(clause.text) - {"PROTEIN", "protein"}
    return any(
        len(stems & source_stems) >= max(3, MIN_OVERLAP * max(len(stems), len(source_stems)))
        for source in sources
        if NUMBER.search(clause.text) or not NUMBER.search(source.text)
        for source_stems in [get_content_stems(source.text)]
    )


def _quote_clause(clause: Clause, facts: SummaryContext) -> str:
    names = {token: name for name, token in facts.tokens.items()} | {"PROTEIN": facts.card.molecule}
    return (
        '"'
        + re.sub(r"[A-Z]+\d*", lambda token: names.get(token[0], token[0]), clause.text).strip(" ,:.")
        + '"'
    )


def is_claim_stated(claim_id: str, text: str, facts: SummaryContext) -> bool:
    """Return whether `text`, which has passed the check, conveys the claim."""
    parsed, normalised = facts.claims[claim_id], normalise_text(text, facts.tokens)
    if parsed.claim.text in text:
        return True
    expected = {assertion for clause in parsed.clauses for assertion in clause.assertions}
    clauses = (clause for sentence in split_sentences(normalised) for clause in read_clauses(sentence))
    if not expected <= {assertion for clause in clauses for assertion in clause.assertions}:
        return False
    if claim_id == VERDICT_ID:
        return bool(expected) and facts.card.design != "outcome_scan"
    return len(parsed.stems & get_content_stems(normalised)) >= MIN_OVERLAP * len(parsed.stems)
