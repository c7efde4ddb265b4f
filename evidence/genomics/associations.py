"""Summary statistics of one trait as columns, and the log of the variants that were excluded."""

import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from evidence.errors import InputError
from evidence.genomics.builds import Build
from evidence.genomics.regions import Region, pack_loci
from evidence.typing import Bools, Floats, Ints, Strings

# A genome-wide file excludes millions of variants for one reason. Past this many they are only counted.
MAX_LISTED_VARIANTS = 10_000
# One long insertion would widen every element of a fixed-width string array.
MAX_ALLELE_LENGTH = 24


@dataclass(frozen=True, eq=False)
class Associations:
    """Effects on one trait per copy of `effect_allele`. Arrays have shape (variants,).

    An unknown value is "", 0 or NaN, by type. `create_associations` fills in the arrays that are not given.
    """

    variant: Strings
    """Display id: the rsID, else chromosome:position:allele:allele, else `name`."""
    name: Strings
    """The id as the file writes it."""
    rsid: Ints
    chromosome: Strings
    position: Ints
    grch37_position: Ints
    """A second position, in files that give both GRCh38 and GRCh37."""
    effect_allele: Strings
    other_allele: Strings
    reference_allele: Strings
    """The allele of the reference genome, which distinguishes an insertion from a deletion."""
    beta: Floats
    se: Floats
    frequency: Floats
    """Of the effect allele."""
    minor_frequency: Floats
    n: Floats
    case_count: Floats
    build: Build | None = None
    source: str = "the summary statistics"
    """The file name, for messages."""
    table_id: str = ""
    """Equal and not empty for traits of one table, whose alleles are on one strand."""
    is_effect_allele_uncertain: bool = False
    """The header fits two conventions, so another study's frequencies must confirm the effect allele."""

    def __len__(self) -> int:
        return len(self.beta)

    @property
    def z(self) -> Floats:
        return self.beta / self.se

    @property
    def has_alleles(self) -> bool:
        return bool(np.any((self.effect_allele != "") & (self.other_allele != "")))

    @cached_property
    def locus(self) -> Ints:
        return pack_loci(self.chromosome, self.position)

    def select(self, selection: Bools | Ints | Sequence[int] | slice) -> Associations:
        """Return the rows given by a mask, indices or a slice."""
        rows: Any = np.array(selection, np.intp) if isinstance(selection, Sequence) else selection
        return replace(self, **{name: getattr(self, name)[rows] for name in ARRAY_FIELDS})

    def is_in_region(self, region: Region) -> Bools:
        first_locus, last_locus = region.get_locus_range()
        return (self.locus >= first_locus) & (self.locus <= last_locus)

    def convert_to_log_odds(self, case_fraction: float) -> Associations:
        """Rescale effects of a linear model on a 0/1 trait, to first order (Pirinen et al. 2013)."""
        if not 0 < case_fraction < 1:
            raise InputError(f"case_fraction must be between 0 and 1, not {case_fraction:g}.")
        variance = case_fraction * (1 - case_fraction)
        return replace(self, beta=self.beta / variance, se=self.se / variance)

    @staticmethod
    def concatenate(parts: Sequence[Associations]) -> Associations:
        """Return the rows of all `parts`, with the build and source of the first."""
        if not parts:
            return create_associations(0)
        arrays: dict[str, Any] = {
            name: np.concatenate([getattr(part, name) for part in parts]) for name in ARRAY_FIELDS
        }
        return replace(parts[0], **arrays)


METADATA_FIELDS = ("build", "source", "table_id", "is_effect_allele_uncertain")
ARRAY_FIELDS = tuple(each.name for each in fields(Associations) if each.name not in METADATA_FIELDS)
ALLELE_FIELDS = ("effect_allele", "other_allele", "reference_allele")
UNKNOWN_VALUES: dict[str, Any] = (
    dict.fromkeys(("variant", "name", "chromosome", *ALLELE_FIELDS), "")
    | dict.fromkeys(("rsid", "position", "grch37_position"), 0)
    | dict.fromkeys(("beta", "se", "frequency", "minor_frequency", "n", "case_count"), np.nan)
)


def create_associations(row_count: int, **values: Any) -> Associations:
    """Build `Associations` from any of its fields, each an array or one value for every row."""
    arrays: dict[str, Any] = {}
    for name, unknown_value in UNKNOWN_VALUES.items():
        array = np.asarray(values.pop(name, unknown_value), type(unknown_value))
        if name in ALLELE_FIELDS:
            array = _normalise_alleles(array)
        arrays[name] = array if array.ndim else np.full(row_count, array)
    minor_frequency = np.minimum(arrays["frequency"], 1 - arrays["frequency"])
    arrays["minor_frequency"] = np.where(
        np.isnan(minor_frequency), arrays["minor_frequency"], minor_frequency
    )
    if not np.all(arrays["variant"] != ""):
        arrays["variant"] = _format_variant_ids(arrays)
    return Associations(**arrays, **values)


def _normalise_alleles(alleles: Strings) -> Strings:
    """Return upper-case alleles, each long one abbreviated to a prefix and a checksum."""
    texts = alleles.ravel().tolist()
    normalised = {text: normalise_allele(text) for text in set(texts)}
    if all(text == allele for text, allele in normalised.items()):
        return alleles
    return np.array([normalised[text] for text in texts], str).reshape(alleles.shape)


def normalise_allele(text: str) -> str:
    allele = text.strip().upper()
    if len(allele) > MAX_ALLELE_LENGTH:
        return f"{allele[: MAX_ALLELE_LENGTH - 9]}~{zlib.crc32(allele.encode()):08X}"
    # R reads a column that holds only T as logical, and writes it back as TRUE.
    return {"TRUE": "T", "NA": "", ".": ""}.get(allele, allele)


def _format_variant_ids(arrays: dict[str, Any]) -> Strings:
    if arrays["rsid"].all():
        return np.array([f"rs{rsid}" for rsid in arrays["rsid"].tolist()], str)
    names = ("rsid", "name", "chromosome", "position", *ALLELE_FIELDS)
    ids = []
    for rsid, name, chromosome, position, effect, other, reference in zip(
        *(arrays[n].tolist() for n in names), strict=True
    ):
        if rsid:
            ids.append(f"rs{rsid}")
        elif position and effect and other:
            alleles = f"{effect}:{other}" if effect == reference else f"{other}:{effect}"
            ids.append(f"{chromosome}:{position}:{alleles}")
        else:
            ids.append(name or (f"{chromosome}:{position}" if position else ""))
    return np.array(ids, str)


@dataclass
class ExclusionLog:
    """Excluded variants by reason, and warnings for the reader of a result."""

    counts: Counter[str] = field(default_factory=Counter)
    names: dict[str, list[str]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def exclude(self, names: Sequence[str] | Strings, reason: str, count: int | None = None) -> None:
        """Record `names` under `reason`. Pass `count` if `names` lists only some of the variants."""
        if count := len(names) if count is None else count:
            self.counts[reason] += count
            listed_names = self.names.setdefault(reason, [])
            listed_names.extend(map(str, names[: MAX_LISTED_VARIANTS - len(listed_names)]))

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)

    def format_counts(self) -> str:
        return "; ".join(f"{count:,} {reason}" for reason, count in self.counts.most_common()) or "no rows"

    def to_json(self) -> dict[str, Any]:
        return {
            "dropped": [
                {"variant": name, "reason": reason} for reason, names in self.names.items() for name in names
            ],
            "dropped_counts": dict(self.counts),
            "warnings": self.warnings,
        }
