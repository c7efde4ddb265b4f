"""What a summary-statistics file holds, from its header and first rows alone."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from statistics import NormalDist, median

from evidence.errors import InputError
from evidence.genomics.builds import BUILDS_BY_CHROMOSOME_1_LENGTH, Build, find_build
from evidence.io.summary_statistics.columns import (
    ROLES,
    SPELLINGS,
    VARIANT_SPELLINGS,
    Header,
    Roles,
    detect_format,
    find_roles,
    normalise_header,
)
from evidence.io.summary_statistics.table_source import TableSource, open_table_source
from evidence.io.summary_statistics.trait_columns import Side, TraitColumns, select_trait_columns

MARKER_PATTERN = r"^(?i:chr)?(?P<chromosome>\d{1,2}|[XYxy]|MT?)[:_](?P<position>\d{1,10})(?:$|[:_\-/])"
GRCH38_FORMATS = ("GWAS Catalog harmonised", "eQTL Catalogue", "deCODE", "FinnGen", "UKB-PPP")
# A p-value from t, a score test or genomic control implies a |z| within this factor of beta / SE.
Z_AGREEMENT_FACTOR = 1.3
# Standard errors imply a trait SD of at most 0.5 under a linear model of 0/1, and at least 2 for log odds.
MAX_LINEAR_BINARY_SD = 0.7

type SampleGetter = Callable[[str], list[str]]


@dataclass(frozen=True)
class ReadOptions:
    """What a file does not say about itself. `n` and `case_count` replace the file's own values."""

    columns: Mapping[str, str] = field(default_factory=dict)
    """The header for each role in `ROLES`. An empty header disables the role."""
    trait: str | None = None
    build: Build | None = None
    side: Side | None = None
    n: float | None = None
    case_count: float | None = None


@dataclass(frozen=True)
class FileLayout:
    """For a table of several traits or sides with none chosen, the columns are those of the first."""

    format_name: str
    columns: dict[str, str]
    build: Build | None
    trait_column: str | None
    """The column that says which trait each row belongs to."""
    column_traits: tuple[str, ...]
    """Traits that each have their own columns, as in beta_ldl and beta_cad."""
    sides: tuple[Side, ...]
    has_alleles: bool
    is_binary: bool | None
    is_linear_binary: bool
    """Effects come from a linear model. If the trait is binary, apply `Associations.convert_to_log_odds`."""
    n: float | None
    case_count: float | None
    implied_trait_sd: float | None
    """From se² = SD² / (2 n f (1 - f)): about 1 for a standardised trait, and 2 or more for log odds."""
    is_effect_allele_uncertain: bool
    warnings: tuple[str, ...]
    source: TableSource = field(repr=False)
    trait_columns: TraitColumns = field(repr=False)

    @property
    def has_positions(self) -> bool:
        return "marker" in self.columns or {"chromosome", "position"} <= self.columns.keys()


def inspect_file(path: Path, options: ReadOptions | None = None) -> FileLayout:
    """Return the layout of `path`. Raise `InputError` if it does not hold summary statistics."""
    options = options or ReadOptions()
    source = open_table_source(path)
    trait_columns = select_trait_columns(source, options.trait, options.side, options.columns)
    get_sample = trait_columns.get_sample
    header = Header(path.name, trait_columns.aliases)
    format_name = trait_columns.format_name or detect_format(header)
    mapped_roles = _resolve_column_map(options.columns, trait_columns.headers, path.name)
    roles = find_roles(header, format_name, trait_columns.roles | mapped_roles, get_sample)
    if format_name == "REGENIE" and any(":imp:v" in name for name in get_sample(roles.get("variant", ""))):
        format_name = "UKB-PPP"
    stated_build = _assign_position_roles(roles, header, format_name, options, get_sample)
    stated_build = stated_build or _find_vcf_build(source)
    if stated_build and options.build and stated_build != options.build:
        raise InputError(f"{path.name} states the build {stated_build}, but build is set to {options.build}.")
    default_build: Build | None = (
        "GRCh38" if format_name.startswith(GRCH38_FORMATS) else find_build(path.name)
    )

    def get_numbers(role: str) -> list[float]:
        cells = get_sample(roles.get(role, ""))
        return [_parse_float(cell.replace(",", ".") if source.has_decimal_comma else cell) for cell in cells]

    metadata = trait_columns.vcf_metadata
    metadata_case_count = _parse_float(metadata.get("TotalCases", "0"))
    metadata_n = metadata_case_count + _parse_float(metadata.get("TotalControls", "0"))
    case_count = options.case_count or _get_maximum([*get_numbers("case_count"), metadata_case_count])
    group_totals = [
        sum(pair) for pair in zip(get_numbers("case_count"), get_numbers("control_count"), strict=False)
    ]
    genotype_counts = [count / 2 for count in get_numbers("allele_number")]
    n = options.n or _get_maximum([*get_numbers("n"), *group_totals, *genotype_counts, metadata_n])
    _require_roles(roles, path.name, trait_columns, has_n=n is not None)

    is_binary: bool | None = None
    has_case_frequency = header.find_all("af_alt_cases fg_af_alt_cases A1FREQ_CASES AF_case AF.Cases")
    has_log_odds = normalise_header(roles.get("beta", "")) in ("logodds", "logor")
    has_cases = case_count or metadata.get("StudyType") == "CaseControl" or format_name == "CARDIoGRAMplusC4D"
    if has_cases or has_case_frequency or has_log_odds or _get_maximum(get_numbers("ratio")):
        is_binary = True
    elif format_name in ("eQTL Catalogue", "GTEx", "eQTLGen", "deCODE", "UKB-PPP", "GLGC 2013", "GLGC 2021"):
        is_binary = False
    implied_sd = _estimate_implied_sd(get_numbers, n)
    has_linear_scale = bool(
        is_binary and implied_sd and implied_sd < MAX_LINEAR_BINARY_SD and "ratio" not in roles
    )
    is_effect_allele_mapped = "effect_allele" in mapped_roles
    return FileLayout(
        format_name=format_name,
        columns=roles,
        build=options.build or stated_build or default_build,
        trait_column=roles.get("trait"),
        column_traits=trait_columns.column_traits,
        sides=trait_columns.sides,
        has_alleles=format_name == "GTEx"
        or ("effect_allele" in roles and bool({"other_allele", "ref"} & roles.keys())),
        is_binary=is_binary,
        is_linear_binary=format_name == "BOLT-LMM" or has_linear_scale,
        n=n,
        case_count=case_count,
        implied_trait_sd=implied_sd,
        is_effect_allele_uncertain=format_name == "MungeSumstats" and not is_effect_allele_mapped,
        warnings=tuple(_list_warnings(path.name, format_name, roles, is_effect_allele_mapped, get_numbers)),
        source=source,
        trait_columns=trait_columns,
    )


def get_z_threshold(p: float) -> float:
    """Return the |z| whose two-sided p-value is `p`."""
    return abs(NormalDist().inv_cdf(max(p / 2, 5e-324)))


def _resolve_column_map(columns: Mapping[str, str], headers: list[str], file_name: str) -> Roles:
    header = Header(file_name, {name: name for name in headers})
    roles = {}
    for role, name in columns.items():
        if role not in ROLES:
            raise InputError(f"Unknown column role {role!r}. The roles are {', '.join(ROLES)}.")
        resolved = name if not name or name in headers else header.find(normalise_header(name))
        if resolved is None:
            raise InputError(f"{file_name} has no column {name!r}, which is mapped to the role {role}.")
        roles[role] = resolved
    return roles


def _assign_position_roles(
    roles: Roles, header: Header, format_name: str, options: ReadOptions, get_sample: SampleGetter
) -> Build | None:
    """Set `position`, or `marker` if positions are inside ids. Return the build that the column states."""

    def is_marker_column(name: str) -> bool:
        return any(re.match(MARKER_PATTERN, cell) for cell in get_sample(name))

    if not options.columns.keys() & {"position", "marker"}:
        columns_by_build = {
            build: name
            for alias, name in header.aliases.items()
            if re.match(r"(?i)#?(pos|bp|snp|chr_?pos|base_pair)", alias) and (build := find_build(alias))
        }
        if columns_by_build:
            build = (
                options.build
                if options.build in columns_by_build
                else max(columns_by_build, key=lambda b: b[-2:])
            )
            roles["position"] = columns_by_build[build]
        if "position" in roles and is_marker_column(roles["position"]):
            roles["marker"] = roles.pop("position")
        elif not {"chromosome", "position"} <= roles.keys() or format_name == "UKB-PPP":
            id_columns = header.find_all(f"{VARIANT_SPELLINGS} chrpos")
            if marker := next(filter(is_marker_column, id_columns), None):
                roles["marker"] = marker
    if format_name == "UKB-PPP":  # GENPOS is in GRCh38, and the position inside ID in GRCh37
        if options.build == "GRCh37":
            roles.pop("position", None)
        return "GRCh37" if "position" not in roles else "GRCh38"
    if format_name == "GTEx":
        return find_build(next(iter(get_sample(roles.get("marker", ""))), ""))
    return find_build(roles.get("marker") or roles.get("position", ""))


def _find_vcf_build(source: TableSource) -> Build | None:
    for line in source.metadata_lines:
        if re.match(r"##contig=<ID=(chr)?1,", line):
            length = re.search(r"length=(\d{1,12})", line)
            return (BUILDS_BY_CHROMOSOME_1_LENGTH.get(int(length[1])) if length else None) or find_build(line)
    return None


def _require_roles(roles: Roles, file_name: str, trait_columns: TraitColumns, has_n: bool) -> None:
    has_effect = "beta" in roles or "ratio" in roles
    has_error = bool(roles.keys() & {"se", "z", "p"}) or {"ci_low", "ci_high"} <= roles.keys()
    has_id = bool(roles.keys() & {"variant", "marker"}) or {"chromosome", "position"} <= roles.keys()
    requirements = [
        ("beta", SPELLINGS["beta"], has_effect or "z" in roles),
        ("se", SPELLINGS["se"], has_error),
        ("variant", VARIANT_SPELLINGS, has_id or bool(trait_columns.column_traits or trait_columns.sides)),
    ]
    for role, spellings, is_met in requirements:
        if not is_met:
            examples = ", ".join([name for name in spellings.split() if not name.startswith("hm_")][:5])
            raise InputError(
                f"{file_name} has no column named any of {examples}. Summary statistics need a variant, an "
                f"effect and its standard error: map a column to the role {role}."
            )
    if not has_effect and not (has_n and any("frequency" in role for role in roles)):
        raise InputError(
            f"{file_name} has z-scores but no effects. Converting them needs a sample size and allele "
            "frequencies: give n, and map a column to the role frequency or minor_frequency."
        )


def _estimate_implied_sd(get_numbers: Callable[[str], list[float]], n: float | None) -> float | None:
    frequencies = get_numbers("frequency") or get_numbers("minor_frequency")
    if not n:
        return None
    sds = [
        se * math.sqrt(2 * n * f * (1 - f))
        for se, f in zip(get_numbers("se"), frequencies, strict=False)
        if 0.01 < f < 0.99 and se > 0
    ]
    return median(sds) if sds else None


def _list_warnings(
    file_name: str,
    format_name: str,
    roles: Roles,
    is_effect_allele_mapped: bool,
    get_numbers: Callable[[str], list[float]],
) -> list[str]:
    warnings = []
    effect_allele = roles.get("effect_allele", "")
    is_convention = format_name in ("generic", "MungeSumstats") and effect_allele.upper() in ("A1", "A2")
    if is_convention and not is_effect_allele_mapped:
        origin = ", as MungeSumstats writes it" if format_name == "MungeSumstats" else ""
        warnings.append(f"In {file_name}, {effect_allele} is taken as the effect allele{origin}.")
    if not roles.keys() & {"beta", "ratio"}:
        warnings.append(
            f"{file_name} has only z-scores. Effects are approximated from n and frequency, in SD of the "
            "trait, or in log odds if the case count is known."
        )
    p_values = get_numbers("p") or [10 ** -abs(value) for value in get_numbers("log_p")]
    betas = get_numbers("beta") or [
        math.log(ratio) if ratio > 0 else math.nan for ratio in get_numbers("ratio")
    ]
    z_ratios = [
        abs(beta) / se / get_z_threshold(p)
        for beta, se, p in zip(betas, get_numbers("se"), p_values, strict=False)
        if se > 0 and math.isfinite(beta) and 1e-300 < p < 0.6
    ]
    if z_ratios and not 1 / Z_AGREEMENT_FACTOR < median(z_ratios) < Z_AGREEMENT_FACTOR:
        warnings.append(
            f"In {file_name}, p and beta / SE disagree. Beta and SE were used: check that the SE is not "
            "a variance, and that beta is not an odds ratio."
        )
    return warnings


def _parse_float(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def _get_maximum(values: list[float]) -> float | None:
    return max((value for value in values if 0 < value < math.inf), default=None)
