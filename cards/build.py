"""Builds a card from one run's ledger rows and no other input."""

from cards.designs.registry import load_design
from cards.model import Card, Section
from cards.run_results import RecordedResults
from ledger.models import RunRecord

STATE_LABELS = {
    "A": "MR estimate available",
    "B": "instrument but no MR estimate",
    "C": "no usable instrument",
}
RULE_LABELS = {
    "no_outcome_study": "no outcome study",
    "published_estimate_exists": "published MR estimate only",
}
"""They replace the label of the state that the rule gives."""
PROSE_LABEL = "Summary (model-written, checked): "
MIXED_PROSE_LABEL = "Summary (model-written, checked; code wrote the sentences in square brackets): "
REFUSED_PROSE = "No model summary: the provider refused the request. The card stands without it."
NO_PROSE = "No model summary: none passed the check against the ledger. The card stands without it."


def build_card(record: RunRecord) -> Card:
    design, results = load_design(record)
    question, screen = results.question, design.build_first_screen(results)
    sections = (
        Section(key=key, title=title, lines=tuple(describe(results)))
        for key, (title, describe) in design.sections.items()
    )
    state_label = RULE_LABELS.get(screen.status.rule, STATE_LABELS[screen.status.state])
    return Card(
        run=record.run.id,
        created=record.run.created,
        world=question.world,
        design=question.design,
        molecule=question.molecule,
        title=screen.title,
        substitution=question.substitution,
        headline=screen.headline,
        summary=tuple(screen.summary),
        next_step=screen.next_step,
        sections=tuple(section for section in sections if section.lines),
        estimate_status=screen.status,
        classification=screen.classification,
        observational=screen.observational or screen.classification,
        prose=_get_prose_text(results),
        footer=(f"Run {record.run.id} · {state_label} · {len(record.calls)} ledger entries"),
    )


def _get_prose_text(results: RecordedResults) -> str | None:
    if "prose" not in results.calls:
        return None
    prose = results.prose
    if prose is None or not prose.text:
        return REFUSED_PROSE if prose and prose.is_refusal else NO_PROSE
    if all(sentence.is_model_written for sentence in prose.sentences):
        return PROSE_LABEL + prose.text
    return MIXED_PROSE_LABEL + " ".join(
        sentence.text if sentence.is_model_written else f"[{sentence.text}]" for sentence in prose.sentences
    )
