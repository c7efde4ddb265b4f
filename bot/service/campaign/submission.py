"""Formats the files that the scorer reads."""

import csv
import io
import json
from collections.abc import Mapping

from bot.service.campaign.target_selection import TargetSelection
from cards.model import Card
from evidence.io.tables.writer import escape_formula
from evidence.typing import Floats, Strings

SCHEMA_VERSION = "0.8"
PHENOTYPE_FILE = "phenotype.csv"


def format_submission(selection: TargetSelection, cards: Mapping[str, Card], account: str | None) -> str:
    """Return submission.json, in which every claim cites its card's run.

    `account` tells the scorer which audit log to read.
    """

    def cite_run(protein: str) -> str:
        return f"Run {cards[protein].run}: {cards[protein].classification.reason}"

    submission = {
        "schema_version": SCHEMA_VERSION,
        "drivers": [
            {
                "molecule": target.protein,
                "direction": target.classification.direction or "unknown",
                "outcome_alignment": target.classification.alignment or "unknown",
                "evidence": cite_run(target.protein),
            }
            for target in selection.drivers
        ],
        "rejected_decoys": [
            {
                "molecule": target.protein,
                "mechanism": target.classification.mechanism,
                "reason": cite_run(target.protein),
            }
            for target in selection.rejected
        ],
        "abstentions": [
            {"molecules": [target.protein for target in members], "reason": cite_run(members[0].protein)}
            for members in selection.unresolved_sets
        ],
        "phenotype_file": PHENOTYPE_FILE,
    }
    return json.dumps(submission | ({"account": account} if account else {}), indent=2) + "\n"


def format_phenotype_csv(sample_ids: Strings, severity: Floats) -> str:
    text = io.StringIO()
    rows = zip(map(escape_formula, sample_ids.tolist()), severity.round(4).tolist(), strict=True)
    csv.writer(text, lineterminator="\n").writerows([("subject_id", "severity"), *rows])
    return text.getvalue()
