"""Resolves user input to one of a world's molecules. Inexact matches are suggested, never assumed."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache

from bot.errors import UserError
from bot.service.registry import normalise_name
from evidence.index.store import CohortIndex
from evidence.results.common import ExposureKind

MAX_SUGGESTION_COUNT = 5
MAX_NAME_LENGTH = 80
DIGIT_HOMOGLYPHS = str.maketrans("oOlI", "0011")
ANONYMOUS_NAME = re.compile(r"PROT_\d+")


@dataclass(frozen=True)
class Molecule:
    """`substitution` explains how the input was interpreted, if it differs from `name`."""

    name: str
    kind: ExposureKind
    substitution: str | None = None


class AmbiguousNameError(UserError):
    """The input is close to, or shared by, the `suggestions`. The user must select one."""

    def __init__(self, message: str, suggestions: list[str]) -> None:
        self.suggestions = suggestions[:MAX_SUGGESTION_COUNT]
        super().__init__(f"{message} Did you mean {' or '.join(self.suggestions)}?")


class NameIndex:
    """`aliases` pair another spelling with its molecule, and `skipped` maps a spelling to a name and a
    reason.

    `unknown_name_hint` ends the error for a name that is close to none.
    """

    def __init__(
        self,
        molecules: Iterable[Molecule],
        aliases: Iterable[tuple[str, Molecule]],
        unknown_name_hint: str,
        skipped: Mapping[str, tuple[str, str]] | None = None,
    ) -> None:
        self._exact = {molecule.name: molecule for molecule in molecules}
        self._unknown_name_hint = unknown_name_hint
        self._skipped = {normalise_name(spelling): entry for spelling, entry in (skipped or {}).items()}
        self._spellings: dict[str, list[Molecule]] = defaultdict(list)
        for name, molecule in self._exact.items():
            self._add_spelling(name, Molecule(name, molecule.kind, f"Read your spelling as {name}."))
        for alias, molecule in aliases:
            self._add_spelling(alias, molecule)

    def _add_spelling(self, spelling: str, molecule: Molecule) -> None:
        molecules = self._spellings[normalise_name(spelling)]
        if all(other.name != molecule.name for other in molecules):
            molecules.append(molecule)

    def find_molecules(self, text: str) -> list[Molecule]:
        """Return every molecule that `text` names; more than one if it is ambiguous."""
        return [self._exact[text]] if text in self._exact else self._spellings.get(normalise_name(text), [])

    def resolve_name(self, text: str) -> Molecule:
        """Return the molecule that `text` names, or raise a user error, with suggestions if any."""
        text = text.strip()[:MAX_NAME_LENGTH]
        matches = self.find_molecules(text)
        skipped = self._skipped.get(normalise_name(text))
        if (
            skipped
            and text not in self._exact
            and (not matches or normalise_name(skipped[0]) == normalise_name(text))
        ):
            raise UserError("{} was skipped when this cohort was indexed: {}.".format(*skipped))
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise AmbiguousNameError(
                f"{text!r} names more than one molecule here.", [molecule.name for molecule in matches]
            )
        if suggestions := self._suggest_names(text):
            raise AmbiguousNameError(f"There is no molecule called {text!r}.", suggestions)
        raise UserError(f"There is no molecule called {text!r}{self._unknown_name_hint}")

    def _suggest_names(self, text: str) -> list[str]:
        """Match a letter typed for a digit, or else edit distance 1 with identical numbers."""
        from rapidfuzz import distance, process

        if parts := re.fullmatch(r"(prot|trans|met|.+?[\W_])[\W_]*([\doOlI]+)", text, re.IGNORECASE):
            corrected = self.find_molecules(f"{parts[1]}_{parts[2].translate(DIGIT_HOMOGLYPHS)}")
            if corrected:
                return [molecule.name for molecule in corrected]
        key = normalise_name(text)
        numbers = re.findall(r"\d+", key)
        candidates = [other for other in self._spellings if re.findall(r"\d+", other) == numbers]
        neighbours = process.extract(
            key, candidates, scorer=distance.OSA.distance, score_cutoff=1, limit=None
        )
        return sorted({molecule.name for other, _, _ in neighbours for molecule in self._spellings[other]})


def _get_aliases(index: CohortIndex, name: str) -> tuple[str, ...]:
    return tuple(index.genes[name].aliases) if name in index.genes else ()


@lru_cache(maxsize=32)
def get_name_index(index: CohortIndex) -> NameIndex:
    metabolites, proteins = index.get_molecules("metabolite"), index.proteins.names
    molecules = [Molecule(name, "metabolite") for name in (metabolites.names if metabolites else [])]
    aliases = []
    for name in proteins:
        molecules.append(Molecule(name, "protein"))
        for alias in _get_aliases(index, name):
            aliases.append(
                (alias, Molecule(name, "protein", f"{alias} is {name} in this cohort's annotation."))
            )
        if ANONYMOUS_NAME.fullmatch(name):
            transcript = name.replace("PROT", "TRANS")
            aliases.append(
                (transcript, Molecule(name, "protein", f"{transcript} is the transcript of {name}."))
            )
    skipped = {
        spelling: (name, reason)
        for table in (metabolites, index.proteins)
        for name, reason in (table.skipped.items() if table else ())
        for spelling in (*_get_aliases(index, name), name)
    }
    hint = f" among this cohort's {len(proteins):,} proteins or the other names in its annotation."
    if all(ANONYMOUS_NAME.fullmatch(name) for name in proteins):
        hint = (
            ". Labels here are anonymous, and no gene name maps to one: they run from "
            f"{min(proteins)} to {max(proteins)}."
        )
    return NameIndex(molecules, aliases, hint, skipped)
