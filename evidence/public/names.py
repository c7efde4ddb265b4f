"""Splits a question into an exposure and a disease, and resolves both."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from evidence.errors import InputError
from evidence.results.public import DiseaseResolution, ExposureResolution, Gene, Resolution
from evidence.results.public_analysis import ResolvedNames
from evidence.sources.client import SourceClient
from evidence.sources.concurrency import start_task
from evidence.sources.resolution import resolve_disease, resolve_exposure, resolve_gene
from evidence.trait_names import find_trait

MAX_QUESTION_WORDS = 16
MAX_EXPOSURE_WORDS = 6
ANONYMOUS_LABEL = re.compile(
    r"(?<![^\W_])(prot|trans|met)(_|[\W_]*(?=[ol]*\d[\dol]*(?![\w-])))\w+", re.IGNORECASE
)
"""A cohort's label, such as PROT_0123 or `prot 123`. It does not match the gene MET or `trans-4-...`."""
CONNECTORS = frozenset(
    """affect affects against and associated causal causally cause causes causing drive drives for gene in
    increase increases level levels linked lower lowers of on protect protects raise raises reduce reduces
    risk the to versus vs with""".split()  # noqa: SIM905
)
"""Words between the two names that belong to neither."""

type NamePair = tuple[str, str]


@dataclass(frozen=True)
class Choice:
    """`exposure` and `disease` resolve to what `label` describes."""

    label: str
    exposure: str
    disease: str


class AmbiguousPairError(InputError):
    """The user must select one of `choices`. `question` is the message without them."""

    def __init__(self, question: str, choices: list[Choice]) -> None:
        super().__init__(f"{question} Did you mean {' or '.join(choice.label for choice in choices)}?")
        self.question, self.choices = question, choices


def has_anonymous_label(text: str) -> bool:
    return ANONYMOUS_LABEL.search(text) is not None


def list_name_pairs(
    text: str, default_exposure: str | None = None, default_disease: str | None = None
) -> list[NamePair]:
    """Return each way to read `text` as an exposure followed by a disease, longest disease name first.

    With a default, the whole of `text` may also be the other name.
    """
    words = text.split()
    if len(words) > MAX_QUESTION_WORDS:
        raise InputError(
            f"A question for the public sources may have at most {MAX_QUESTION_WORDS} words: a gene or a "
            "metabolite, then a disease."
        )
    pairs = []
    for length in range(1, min(len(words), MAX_EXPOSURE_WORDS + 1)):
        if words[length - 1] in CONNECTORS:
            continue
        rest = words[length:]
        while rest and rest[0] in CONNECTORS:
            rest = rest[1:]
        if rest:
            pairs.append((" ".join(words[:length]), " ".join(rest)))
    if words and default_disease:
        pairs.append((text, default_disease))
    if words and default_exposure:
        pairs.append((default_exposure, text))
    if not pairs:
        raise InputError("Name a gene or a metabolite, then a disease: PCSK9 coronary artery disease.")
    return pairs


def resolve_pair(client: SourceClient, pairs: Sequence[NamePair]) -> ResolvedNames:
    """Resolve the first of `pairs` whose two names are both known. Raises `InputError` if there is none."""
    _reject_anonymous_labels(*(name for pair in pairs for name in pair))
    diseases = {name: start_task(_resolve_disease, client, name) for _, name in pairs}
    # PubChem allows five requests a second, so only the likeliest exposure name is resolved speculatively.
    start_task(resolve_exposure, client, pairs[0][0])
    known_pairs = []
    for pair in pairs:
        if _has_exact_match(disease := diseases[pair[1]].result()):
            if _has_exact_match(exposure := resolve_exposure(client, pair[0])):
                return _combine_resolutions(pair, exposure, disease)
            known_pairs.append(pair)
    pair = pairs[0]
    if known_pairs and not _has_exact_match(resolve_exposure(client, pair[0])):
        pair = known_pairs[0]
    return _combine_resolutions(pair, resolve_exposure(client, pair[0]), diseases[pair[1]].result())


def resolve_target(client: SourceClient, names: Sequence[str]) -> ResolvedNames:
    """Resolve the gene of another world's card from its `names`. A symbol or an id outranks a synonym."""
    _reject_anonymous_labels(*names)
    resolved = []
    for name in names:
        resolution = resolve_gene(client, name)
        if gene := resolution.entity:
            match = resolution.candidates[0].match
            resolved.append(
                ResolvedNames(exposure=gene, exposure_match=match, provenance=resolution.provenance)
            )
            if match != "synonym":
                return resolved[-1]
    if not resolved:
        raise InputError(f"Open Targets does not know {names[0][:80]!r} as the name of exactly one gene.")
    return resolved[0]


def _reject_anonymous_labels(*names: str) -> None:
    if any(map(has_anonymous_label, names)):
        raise InputError("An anonymous label maps to no gene, and is never sent to the public sources.")


def _resolve_disease(client: SourceClient, name: str) -> DiseaseResolution:
    """A usual abbreviation such as CAD is expanded first, and counts as a synonym."""
    trait = find_trait(name)
    if trait is None or name.casefold() not in trait.abbreviations:
        return resolve_disease(client, name)
    resolution = resolve_disease(client, trait.label)
    candidates = [
        candidate.model_copy(update={"match": "synonym"}) if candidate.match == "name" else candidate
        for candidate in resolution.candidates
    ]
    return resolution.model_copy(update={"candidates": candidates})


def _has_exact_match(resolution: Resolution[Any]) -> bool:
    return any(candidate.match != "similar" for candidate in resolution.candidates)


def _combine_resolutions(
    pair: NamePair, exposure: ExposureResolution, disease: DiseaseResolution
) -> ResolvedNames:
    exposure_text, disease_text = pair
    if not exposure.candidates:
        raise InputError(f"The public sources know no gene or metabolite called {exposure_text[:80]!r}.")
    if not disease.candidates:
        raise InputError(f"Open Targets knows no disease called {disease_text[:80]!r}.")
    if exposure.entity is None:
        entities = [candidate.entity for candidate in exposure.candidates]
        choices = [
            Choice(
                f"{each.symbol if isinstance(each, Gene) else each.name} ({each.id})", each.id, disease_text
            )
            for each in entities
        ]
        raise AmbiguousPairError(_format_question(exposure_text, "gene or metabolite", exposure), choices)
    if disease.entity is None:
        traits = [candidate.entity for candidate in disease.candidates]
        choices = [Choice(f"{trait.name} ({trait.id})", exposure_text, trait.id) for trait in traits]
        raise AmbiguousPairError(_format_question(disease_text, "disease", disease), choices)
    return ResolvedNames(
        exposure=exposure.entity,
        exposure_match=exposure.candidates[0].match,
        disease=disease.entity,
        disease_match=disease.candidates[0].match,
        provenance=exposure.provenance + disease.provenance,
        failures=exposure.failures,
    )


def _format_question(text: str, noun: str, resolution: Resolution[Any]) -> str:
    if _has_exact_match(resolution):
        return f"{text[:80]!r} names more than one {noun}."
    return f"No {noun} is called exactly {text[:80]!r}."
