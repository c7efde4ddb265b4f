"""Selects the lines of a card that concern one topic, by section key and by the fields that they cite."""

from dataclasses import dataclass
from typing import Literal

from cards.model import Card, Line, SectionKey

TopicKey = Literal[
    "instruments",
    "colocalisation",
    "sharing",
    "biases",
    "confounding",
    "reverse_causation",
    "selection",
    "pleiotropy",
    "assay",
    "surrogacy",
    "ancestry",
    "overlap",
    "sensitivity",
    "limitations",
    "effect",
    "sample_size",
    "design",
    "power",
    "survival",
    "experiment_results",
    "drugs",
    "literature",
    "strobe",
]


@dataclass(frozen=True)
class Topic:
    """A line concerns the topic if it is in `sections` or cites one of `paths`, given as `tool[.field]`.

    `noun` completes "This card did not assess". Lines citing `related_paths` are shown only after that.
    """

    noun: str
    sections: tuple[SectionKey, ...] = ()
    paths: str = ""
    related_paths: str = ""


TOPICS: dict[TopicKey, Topic] = {
    "instruments": Topic("instruments", ("instrument",)),
    "colocalisation": Topic("colocalisation", ("locus",)),
    "sharing": Topic("other molecules at the locus", ("sharing", "effectors"), "neighbours"),
    "biases": Topic("sources of bias", ("biases",)),
    "confounding": Topic("confounding", (), "confounding", "studies.outcome.ancestry"),
    "reverse_causation": Topic("reverse causation", (), "reverse directionality sensitivity.steiger_correct"),
    "selection": Topic("selection bias", (), "selection"),
    "pleiotropy": Topic(
        "pleiotropy",
        (),
        "pleiotropy sharing.moved mr.egger_intercept mr.heterogeneity mr.outliers instruments.mhc_count",
        "other_exposures mr.not_testable",
    ),
    "assay": Topic(
        "assay artefacts", (), "measurement biases:instruments.variants studies.exposure.is_soluble_receptor"
    ),
    "surrogacy": Topic("surrogacy", (), "consistency"),
    "ancestry": Topic(
        "ancestry", (), "studies.outcome.ancestry harmonisation.frequency_correlation", "cohort.covariates"
    ),
    "overlap": Topic("sample overlap", (), "studies.outcome.cohorts"),
    "sensitivity": Topic("sensitivity analyses", ("unchecked",)),
    "limitations": Topic("limitations", ("unchecked",)),
    "effect": Topic("the effect size", ("effect", "outcomes")),
    "sample_size": Topic(
        "the sample size", (), "cohort.people mortality.deaths studies.exposure. studies.outcome."
    ),
    "design": Topic("the study design", ("tested", "sources")),
    "power": Topic(
        "statistical power", (), "studies.outcome.smallest_effect", "effect.mr instrument.f cohort.people"
    ),
    "survival": Topic("survival", ("survival",)),
    "experiment_results": Topic("any experiment's result", ("experiments",)),
    "drugs": Topic("drugs or tractability", ("drugs", "target"), "target_profile.tractability"),
    "literature": Topic("published evidence", ("published", "literature", "genetics")),
    "strobe": Topic("the STROBE-MR checklist", ("strobe",)),
}
"""A path that ends in a dot matches that field alone, and not the fields inside it. A `section:` prefix
limits a path to that section."""


def select_lines(card: Card, sections: tuple[SectionKey, ...] = (), paths: str = "") -> list[str]:
    """Return the text of each line in `sections` or citing one of `paths`, in the card's order.

    The STROBE-MR checklist repeats other sections, so it is selected only by its key.
    """
    texts = (
        line.text
        for section in card.sections
        for line in section.lines
        if section.key in sections or (section.key != "strobe" and _cites_any(line, section.key, paths))
    )
    return list(dict.fromkeys(texts))


def _cites_any(line: Line, section: SectionKey, paths: str) -> bool:
    cited = [f"{source.tool}.{field}." for source in line.sources for field in source.fields]
    cited += [f"{section}:{field}" for field in cited]
    return any(field == path or field.startswith(f"{path}.") for field in cited for path in paths.split())
