"""Select one trait's columns in a table that sets traits side by side.

Such tables are GWAS-VCF (a sample column for each trait), TwoSampleMR (beta.exposure, beta.outcome),
MendelianRandomization (bx, by) and wide tables (beta_ldl, beta_cad).
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from evidence.errors import InputError
from evidence.io.summary_statistics.columns import SPELLINGS, Header, Roles, normalise_header
from evidence.io.summary_statistics.table_source import TableSource

type Side = Literal["exposure", "outcome", "selection"]

SIDES: tuple[Side, ...] = ("exposure", "outcome")
VCF_FIELDS = ("ES", "SE", "LP", "AF", "SS", "NC", "EZ")
TRAIT_SEPARATOR = "/"
"""Joins a column trait to a row trait, in a table that has both."""
# The names of a trait's effect and standard error, with {} for the trait.
WIDE_PATTERNS = (
    ("beta_{}", "se_{}"),
    ("beta.{}", "se.{}"),
    ("{}_beta", "{}_se"),
    ("{}beta", "{}se"),
    ("{}", "{}se"),
)
WIDE_STATISTICS = ("beta", "se", "p", "pval", "z", "n", "eaf")
MAX_LISTED_TRAITS = 8


@dataclass(frozen=True)
class TraitColumns:
    source: TableSource
    aliases: dict[str, str]
    """The trait's columns and the shared ones: each header, by its name without the trait."""
    format_name: str | None = None
    roles: Roles = field(default_factory=dict)
    sides: tuple[Side, ...] = ()
    column_traits: tuple[str, ...] = ()
    selected_trait: str | None = None
    """The member of `column_traits` that was requested, or the only one."""
    vcf_sample: str | None = None
    vcf_metadata: dict[str, str] = field(default_factory=dict)

    @property
    def headers(self) -> list[str]:
        return [*self.source.names, *(VCF_FIELDS if self.vcf_sample else ())]

    def get_sample(self, name: str) -> list[str]:
        """Return a column's values in the first rows, or no values if there is no such column."""
        if self.vcf_sample and name in VCF_FIELDS:
            rows = zip(
                self.source.get_sample("FORMAT"), self.source.get_sample(self.vcf_sample), strict=False
            )
            return [
                dict(zip(keys.split(":"), values.split(":"), strict=False)).get(name, "")
                for keys, values in rows
            ]
        return self.source.get_sample(name) if name and name in self.source.names else []


def select_trait_columns(
    source: TableSource, trait: str | None, side: Side | None, column_map: Mapping[str, str]
) -> TraitColumns:
    aliases = {name: name for name in source.names}
    header = Header(source.path.name, aliases)
    if source.names[:2] == ["#CHROM", "POS"] and "FORMAT" in source.names[:-1]:
        return _select_vcf_sample(source, trait)
    if sides := tuple(each for each in SIDES if f"beta.{each}" in aliases):
        return _select_two_sample_mr_side(source, side or sides[0], sides)
    if header.find_all("bx") and header.find_all("by"):
        letter = "y" if side == "outcome" else "x"
        spellings = {"beta": f"b{letter}", "se": f"b{letter}se", "n": f"n{letter}"}
        roles = {role: name for role, spelling in spellings.items() if (name := header.find(spelling))}
        return TraitColumns(
            source, aliases, "harmonised table", roles | {"p": "", "log_p": "", "z": ""}, SIDES
        )
    has_effect = header.find_all(f"{SPELLINGS['beta']} {SPELLINGS['ratio']}")
    if not has_effect and not column_map.keys() & {"beta", "ratio", "z"}:
        for beta_pattern, se_pattern in WIDE_PATTERNS:
            expression = re.escape(beta_pattern).replace(r"\{\}", "(.+)")
            matches = [re.fullmatch(expression, name, re.IGNORECASE) for name in source.names]
            lower_names = set(map(str.lower, source.names))
            if traits := tuple(m[1] for m in matches if m and se_pattern.format(m[1]).lower() in lower_names):
                return _select_wide_trait(source, traits, trait, beta_pattern, se_pattern)
    return TraitColumns(source, aliases)


def format_traits(traits: list[str] | tuple[str, ...]) -> str:
    listed = ", ".join(trait[:60] for trait in traits[:MAX_LISTED_TRAITS])
    return listed + (
        f" and {len(traits) - MAX_LISTED_TRAITS:,} more" if len(traits) > MAX_LISTED_TRAITS else ""
    )


def _find_column_trait(source: TableSource, traits: tuple[str, ...], requested: str | None) -> str | None:
    if requested is None:
        return traits[0] if len(traits) == 1 else None
    for candidate in (requested, requested.partition(TRAIT_SEPARATOR)[0]):
        for trait in traits:
            if trait.casefold() == candidate.casefold():
                return trait
    raise InputError(f"{source.path.name} has no trait {requested[:60]!r}. It has {format_traits(traits)}.")


def _select_vcf_sample(source: TableSource, trait: str | None) -> TraitColumns:
    if not any("ES" in keys.split(":") for keys in source.get_sample("FORMAT")):
        raise InputError(f"{source.path.name} is a VCF with no ES field, so it is not a GWAS-VCF.")
    samples = tuple(source.names[source.names.index("FORMAT") + 1 :])
    selected = _find_column_trait(source, samples, trait)
    sample = selected or samples[0]
    sample_line = next(
        (line for line in source.metadata_lines if line.startswith(f"##SAMPLE=<ID={sample},")), ""
    )
    return TraitColumns(
        source,
        {name: name for name in (*source.names[:5], *VCF_FIELDS[:-1])},
        "GWAS-VCF",
        column_traits=samples,
        selected_trait=selected,
        vcf_sample=sample,
        vcf_metadata=dict(re.findall(r"(\w+)=([^,<>]+)", sample_line)),
    )


def _select_two_sample_mr_side(source: TableSource, side: Side, sides: tuple[Side, ...]) -> TraitColumns:
    if f"beta.{side}" not in source.names:
        raise InputError(f"{source.path.name} has no column beta.{side}, so it has no {side} side.")
    own, shared, borrowed = {}, {}, {}
    for name in source.names:
        stem, _, suffix = name.rpartition(".")
        if suffix == side:
            own[stem] = name
        elif suffix in SIDES and re.match(r"(?i)(chr|pos|bp)", stem):
            borrowed[stem] = name
        elif re.fullmatch(r"(?i)snp|rsid|chr|chromosome|pos|position", name) or (
            side == "outcome" and re.fullmatch(r"n_?(case|control)s?", name)
        ):
            shared[name] = name
    own_keys = {normalise_header(stem) for stem in own}
    aliases = {
        alias: name for alias, name in (borrowed | shared).items() if normalise_header(alias) not in own_keys
    }
    aliases |= {stem: name for stem, name in own.items() if stem != "id"}
    if len(sides) > 1:
        aliases |= {"mr_keep": "mr_keep"} if "mr_keep" in source.names else {}
    trait_column = next((name for name in (side, f"id.{side}") if name in source.names), "")
    return TraitColumns(source, aliases, "TwoSampleMR", {"trait": trait_column}, sides)


def _select_wide_trait(
    source: TableSource, traits: tuple[str, ...], trait: str | None, beta_pattern: str, se_pattern: str
) -> TraitColumns:
    selected = _find_column_trait(source, traits, trait)
    column_trait = selected or traits[0]
    headers = {name.lower(): name for name in source.names}
    own = {"beta": beta_pattern} | {name: se_pattern.replace("se", name) for name in WIDE_STATISTICS[1:]}
    aliases = {name: name for name in source.names}
    for alias, pattern in own.items():
        if name := headers.get(pattern.format(column_trait).lower()):
            aliases = {key: value for key, value in aliases.items() if normalise_header(key) != alias}
            aliases[alias] = name
    return TraitColumns(source, aliases, "wide table", column_traits=traits, selected_trait=selected)
