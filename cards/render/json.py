"""A card as JSON. A key that does not apply is null."""

from typing import Any

from cards.build import build_card
from cards.designs.registry import load_design
from ledger.models import RunRecord


def to_dict(record: RunRecord) -> dict[str, Any]:
    card, (design, results) = build_card(record), load_design(record)
    question = results.question
    return {
        "run": card.run,
        "created": card.created,
        "world": card.world,
        "design": question.design,
        "protein": card.molecule if question.kind in ("protein", "expression") else None,
        "molecule": card.molecule,
        "outcome": question.outcome,
        "state": card.estimate_status.state,
        "observational_verdict": card.observational.verdict,
        **card.classification.model_dump(mode="json"),
        **dict.fromkeys(("instrument", "mr", "observational", "coloc", "nominated")),
        "experiments": [],
        **design.serialise(results),
        "failed": results.failures,
        **card.model_dump(
            mode="json", include={"substitution", "headline", "summary", "next_step", "sections", "prose"}
        ),
    }
