"""Plain-text answers to follow-up questions, built from the card's own run."""

from cards.formatting import format_list
from cards.model import Card
from cards.run_results import RecordedResults, RunResults, TwoSampleResults
from cards.sections.one_sample.summary import ALIGNMENT_TEXT
from cards.topics import TOPICS, TopicKey, select_lines


def describe_topic(card: Card, key: TopicKey) -> list[str]:
    """Return a lead sentence, then the card's lines on the topic. The lead says if there are none."""
    topic = TOPICS[key]
    if lines := select_lines(card, topic.sections, topic.paths):
        return [f"What this card reports on {topic.noun}:", *lines]
    if card.design == "outcome_scan":
        return [f"A card on every outcome does not report {topic.noun}.", card.next_step.text]
    if (key, card.design) == ("overlap", "one_sample"):
        return ["The overlap is complete: one cohort supplies both the exposure and the outcome."]
    related = select_lines(card, paths=topic.related_paths)
    return [f"This card did not assess {topic.noun}.{' Related evidence:' * bool(related)}", *related]


def describe_verdict(card: Card) -> list[str]:
    return [f"The verdict is {card.headline}.", *(line.text for line in card.summary)]


def describe_next_step(card: Card) -> list[str]:
    return [f"Next: {card.next_step.text}"]


def describe_update(previous: Card, current: Card, cause: str) -> str:
    """Say that `current` replaces `previous` because of `cause`, and whether the verdict changed."""
    if previous.headline == current.headline:
        return f"{cause} since run {previous.run}, so this uses a new card. The verdict is unchanged."
    return (
        f"{cause} since run {previous.run}, and the verdict has changed from {previous.headline} to "
        f"{current.headline}. Do not quote the earlier card."
    )


def explain_verdict(card: Card) -> list[str]:
    """Explain the direction of effect, or why the card gives none."""
    classification, name = card.classification, card.molecule
    worse = classification.direction == "inhibit"
    effect = f"more {name} makes the disease {'worse' if worse else 'milder'}"
    action = f"a drug should {'lower' if worse else 'raise'} its activity: {classification.direction}"
    if card.design != "one_sample":
        lead = f"The verdict is {card.headline}, on this evidence:"
    elif classification.verdict == "driver" and classification.direction:
        lead = f"The evidence is that {effect}, so {action}."
    elif classification.verdict == "driver":
        lead = f"{name} affects the disease, but the direction of the effect is unknown."
    elif classification.verdict == "unresolved" and classification.direction:
        lead = f"No direction is advised yet. If {name} is the causal protein, then {effect}, and {action}."
    else:
        lead = f"This card advises neither inhibiting nor activating {name}. Its verdict is {card.headline}."
    return [
        lead,
        *(line.text for line in card.summary),
        *select_lines(card, ("experiments",)),
        *select_lines(card, ("tested",))[:1],
    ]


def describe_safety(card: Card) -> list[str]:
    if lines := select_lines(card, ("safety",)):
        return [f"This card cannot say that targeting {card.molecule} is safe. It reports:", *lines]
    not_assessed = f"Safety was not assessed, so this card cannot say that targeting {card.molecule} is safe."
    if card.design == "public":
        return [not_assessed]
    if card.design != "one_sample":
        return [
            not_assessed,
            f"`{card.molecule} all outcomes` shows its predicted effect on the other outcomes here.",
        ]
    alignment = card.classification.alignment
    survival = (
        ALIGNMENT_TEXT[alignment]
        if alignment
        else f"Survival was not assessed: the verdict is {card.headline}."
    )
    return [
        not_assessed,
        survival,
        *select_lines(card, ("survival",)),
        "Survival in a cohort says nothing of a drug's side effects.",
    ]


def build_quotable_summary(card: Card, results: RecordedResults) -> str:
    """Return a paragraph for a slide, including its caveats."""
    if not isinstance(results, RunResults):
        evidence = " ".join(line.text for line in card.summary)
        safety = (
            "This does not establish safety" if select_lines(card, ("safety",)) else "Safety was not assessed"
        )
        return f"{card.title}: {card.headline}. {evidence} {safety} (run {card.run})."
    question, cohort, classification = results.question, results.cohort, card.classification
    setting = f"{card.world}, a {'synthetic ' * question.synthetic}cohort of {cohort.people:,}"
    parts = [f"In {setting}, {_format_verdict_clause(card, cohort.outcomes[cohort.primary].label)}."]
    if classification.verdict in ("driver", "unresolved", "no_support"):
        parts += _get_estimate_lines(card)
    if classification.alignment:
        parts.append(ALIGNMENT_TEXT[classification.alignment])
    tests = [
        experiment.kind.replace("_", " ")
        for experiment in results.completed_experiments
        if experiment.protein == card.molecule
    ]
    tested = f"it was tested by {format_list(tests)}" if tests else "no experiment has tested it"
    parts.append(f"This is one cohort, {tested}, and safety was not assessed (run {card.run}).")
    return " ".join(parts)


def describe_shared_instrument(first: RecordedResults, second: RecordedResults) -> str:
    """Say whether the genetic evidence of two exposures is independent."""
    one, other = first.question.molecule, second.question.molecule
    if not (isinstance(first, RunResults) and isinstance(second, RunResults)):
        return _compare_two_sample_instruments(first, second)
    for name, results in ((one, first), (other, second)):
        if results.instrument is None or "sharing" in results.failures:
            return f"Whether they share an instrument is unknown: a check failed for {name}."
    variants = [_get_instrument_variants(first), _get_instrument_variants(second)]
    for name, own_variants in zip((one, other), variants, strict=True):
        if not own_variants:
            return f"They share no instrument: none was found for {name}."
    pairs = [(results.sharing, name) for results, name in ((first, other), (second, one)) if results.sharing]
    if any(name in sharing.inseparable for sharing, name in pairs):
        return "They share an instrument, and the cohort's data alone cannot tell them apart."
    if common := [variant for variant in variants[0] if variant in variants[1]]:
        return (
            f"They share an instrument ({format_list(common)}), so their genetic evidence is not independent."
        )
    if any(name in sharing.moved for sharing, name in pairs):
        return "The instrument of one also affects the other, so their genetic evidence is not independent."
    return f"They share no instrument: {one} has {variants[0][0]}, and {other} has {variants[1][0]}."


def _compare_two_sample_instruments(*runs: RecordedResults) -> str:
    selections = [run.instruments for run in runs if isinstance(run, TwoSampleResults) and run.instruments]
    if len(selections) < len(runs):
        return "Whether they share an instrument is unknown."
    first, second = ([variant.variant for variant in selection.variants] for selection in selections)
    if common := [variant for variant in first if variant in second]:
        return f"They share {format_list(common, max_items=5)}, so their genetic evidence is not independent."
    return "No variant instruments both. Their instruments may still be in LD."


def _get_instrument_variants(results: RunResults) -> list[str]:
    instrument = results.instrument
    if instrument is None or instrument.variant is None:
        return []
    return list(dict.fromkeys([instrument.variant, *instrument.signals]))


def _format_verdict_clause(card: Card, outcome: str) -> str:
    classification, name = card.classification, card.molecule
    match classification.verdict:
        case "driver":
            action = (
                f", which a drug would need to {classification.direction}" if classification.direction else ""
            )
            return f"the evidence supports {name} as a likely cause of {outcome}{action}"
        case "surrogate":
            return (
                f"{name} looks like a surrogate: it affects a measure of the disease with no matching benefit"
            )
        case "unresolved":
            members = format_list([name, *classification.unresolved_with])
            return f"there is a causal signal for {outcome} that cannot yet be assigned among {members}"
        case "decoy":
            mechanism = str(classification.mechanism).replace("_", " ")
            return f"the association between {name} and {outcome} is best explained by {mechanism}"
        case "no_support":
            return f"there is no evidence that {name} affects {outcome}"
        case "insufficient":
            return f"the data are inconclusive on whether {name} affects {outcome}"


def _get_estimate_lines(card: Card) -> list[str]:
    """Return the first screen's estimate lines, so that a quotation always matches its card."""
    return [
        line.text
        for line in card.summary
        if any(source.tool in ("effect", "outcomes", "weighing") for source in line.sources)
    ]
