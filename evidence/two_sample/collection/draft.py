"""Drafts `studies.toml` from the files in a directory. `world check` shows what it amounts to."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomli_w

from evidence.errors import InputError
from evidence.genomics.builds import find_build
from evidence.io.gene_table import GeneTable, read_gene_table
from evidence.io.ld_reference import open_ld_reference
from evidence.io.summary_statistics import FileLayout, ReadOptions, inspect_file, open_summary_statistics
from evidence.trait_names import find_leading_trait, find_trait, split_words
from evidence.two_sample.collection.config import FORMAT_VERSION, MAX_STUDY_COUNT
from evidence.two_sample.collection.study_metadata import read_study_metadata
from evidence.two_sample.colocalisation import MIN_LOG_ODDS_SD

TABLE_NAME = re.compile(r"(?i)(\.(tsv|csv|txt|tbl|tab|regenie|vcf|parquet|assoc|sumstats|ma|out|b?gz))+$")
STUDY_SUFFIX = re.compile(r"(?i)[_ .-](\S*\d{4}\S*|ukb|gwas|ieu\S*)$")
PROTEIN_WORDS = {"pqtl", "pqtls", "protein", "proteins", "prot", "olink", "somascan", "ukbppp", "decode"}
EXPRESSION_WORDS = {"eqtl", "eqtls", "expression", "gtex", "eqtlgen"}
EXPOSURE_WORDS = {"exposure", "exposures", "biomarker", "biomarkers", "metabolite", "metabolites"}
OUTCOME_WORDS = {"outcome", "outcomes", "gwas"}
DISEASE_WORDS = {"disease", "cancer", "carcinoma", "disorder", "syndrome", "infection", "covid", "failure"}
GENERIC_WORDS = (
    PROTEIN_WORDS | EXPRESSION_WORDS | EXPOSURE_WORDS | OUTCOME_WORDS | {"cis", "sumstats", "plasma"}
)
KINDS_BY_FORMAT = {"UKB-PPP": "protein", "deCODE": "protein"} | dict.fromkeys(
    ("eQTL Catalogue", "GTEx", "eQTLGen"), "expression"
)
HEADER = """\
# Drafted from file names and headers. Check each study's role and `kind`, and delete those you do not need.
# A `number` outcome needs `higher_is_worse`, or cards give no direction. The first outcome is the default.
"""

type Table = dict[str, Any]


@dataclass(frozen=True)
class StudyFile:
    """`path` is relative to the collection's directory."""

    path: Path
    layout: FileLayout

    @property
    def stem(self) -> str:
        return TABLE_NAME.sub("", self.path.name)


def has_summary_statistics(directory: Path) -> bool:
    return any(isinstance(result, FileLayout) for _, result in _inspect_files(directory))


def draft_collection_config(directory: Path, cache_directory: Path) -> str:
    """Return the TOML text for the files under `directory`."""
    inspected = dict(_inspect_files(directory))
    files = [StudyFile(path, layout) for path, layout in inspected.items() if isinstance(layout, FileLayout)]
    settings: Table = {"version": FORMAT_VERSION, "directory": str(directory), **_find_resources(directory)}
    genes = (
        read_gene_table(directory / settings["genes"]["file"], cache_directory)
        if "genes" in settings
        else None
    )
    skipped = [path for path, layout in inspected.items() if layout is None]
    metadata = read_study_metadata([directory / path for path in skipped])
    exposures: list[Table] = []
    outcomes: list[Table] = []
    candidates: list[Table] = []
    for file in files:
        for side in file.layout.sides or (None,):
            reader = open_summary_statistics(directory / file.path, ReadOptions(side=side), cache_directory)
            traits = reader.list_traits()
            for trait in traits or [""]:
                kind = _infer_exposure_kind(file, trait, side)
                name = _choose_name(file, trait, side, len(traits) > 1, genes)
                is_trait_kept = len(traits) > 1 or trait.startswith("ENSG")
                location = {"file": file.path.as_posix()} | ({"trait": trait} if is_trait_kept else {})
                if kind in ("protein", "expression") and (name is None or name.casefold() in GENERIC_WORDS):
                    name = _name_gene_product(file, directory)
                name = name or file.stem
                if kind:
                    exposures.append({"name": name, "kind": kind} | location)
                    continue
                outcomes.append(
                    _draft_outcome(name, reader.layout, metadata.get(trait or name, {})) | location
                )
                if outcomes[-1]["kind"] == "number":
                    is_genome_wide_list = bool(file.layout.column_traits) and len(reader.get_extent()) > 1
                    exposure = {"name": name, "kind": "biomarker"} | location
                    (exposures if is_genome_wide_list else candidates).append(exposure)
    exposures = exposures or candidates
    outcomes.sort(key=lambda table: table["kind"] != "binary")
    text = HEADER + tomli_w.dumps(settings)
    for section, tables in (("exposures", exposures), ("outcomes", outcomes)):
        text += "".join(f"\n[[{section}]]\n{tomli_w.dumps(table)}" for table in _make_names_unique(tables))
    return (
        text
        + "".join(f"\n# Not read as summary statistics: {path.as_posix()!a}" for path in skipped[:50])
        + "\n"
    )


def _list_files(directory: Path) -> list[Path]:
    paths = []
    for parent, subdirectories, names in directory.walk():
        subdirectories[:] = [name for name in subdirectories if not name.startswith(".") and name != "sealed"]
        paths += [(parent / name).relative_to(directory) for name in names if not name.startswith(".")]
        if len(paths) > 2 * MAX_STUDY_COUNT:
            raise InputError(
                f"{directory} holds over {2 * MAX_STUDY_COUNT:,} files. Give a directory of studies."
            )
    return sorted(paths)


def _inspect_files(directory: Path) -> Iterator[tuple[Path, FileLayout | None]]:
    for path in filter(lambda path: TABLE_NAME.search(path.name), _list_files(directory)):
        try:
            is_resource = "ld" in split_words(path.name)
            yield path, None if is_resource else inspect_file(directory / path)
        except InputError:
            yield path, None


def _find_resources(directory: Path) -> Table:
    """Return the gene table, chain and LD reference, each only if the directory has exactly one."""
    paths = _list_files(directory)
    resources: Table = {}
    if len(chains := [path for path in paths if ".chain" in path.suffixes]) == 1:
        resources["chain"] = chains[0].as_posix()
    if len(tables := [path for path in paths if split_words(path.name)[0:1] == ("genes",)]) == 1:
        build = find_build(tables[0].name)
        resources["genes"] = {"file": tables[0].as_posix()} | ({"build": build} if build else {})
    ld_paths = [path for path in paths if path.suffix == ".bed" or "ld" in split_words(path.name)]
    lists = [path for path in ld_paths if {"variants", "bim"} & set(split_words(path.name))]
    matrices = [path for path in ld_paths if path not in lists and path.suffix not in (".fam", ".tbi")]
    if len(matrices) == 1 and len(lists) <= 1:
        variants = lists[0] if lists and matrices[0].suffix != ".bed" else None
        with suppress(InputError):
            open_ld_reference(directory / matrices[0], variants_path=variants and directory / variants)
            resources["ld"] = {"file": matrices[0].as_posix()} | (
                {"variants": variants.as_posix()} if variants else {}
            )
    return resources


def _choose_name(
    file: StudyFile, trait: str, side: str | None, is_one_of_several: bool, genes: GeneTable | None
) -> str | None:
    """Return None if neither the trait nor the layout suggests a name."""
    if genes and trait and (gene := genes.find_gene(trait)) and gene.symbol:
        return gene.symbol
    if is_one_of_several:
        return trait
    if side is None:
        return None
    # A harmonised table such as urate_gout is named for its exposure and then its outcome.
    word = re.split(r"[_ ]", file.stem)[0 if side == "exposure" else -1]
    return trait if trait and trait.casefold() not in GENERIC_WORDS and not find_trait(word) else word


def _draft_outcome(name: str, layout: FileLayout, metadata: Table) -> Table:
    label = metadata.get("label", name)
    known = find_leading_trait(label)
    if "n" in metadata:
        is_binary = "cases" in metadata
    elif layout.is_binary is None:
        has_log_odds_scale = (
            layout.format_name == "REGENIE" and (layout.implied_trait_sd or 0) >= MIN_LOG_ODDS_SD
        )
        is_binary = has_log_odds_scale or bool(
            DISEASE_WORDS & set(split_words(label)) or (known and known.is_binary)
        )
    else:
        is_binary = layout.is_binary
    table: Table = {"name": name, "kind": "binary" if is_binary else "number"}
    # A name with other words may be another trait, such as LDL particle size.
    if (exact := find_trait(STUDY_SUFFIX.sub("", label))) and exact.is_binary == is_binary:
        table["label"] = exact.label
        if exact.higher_is_worse is not None:
            table["higher_is_worse"] = exact.higher_is_worse
    return table | metadata


def _infer_exposure_kind(file: StudyFile, trait: str | None, side: str | None) -> str | None:
    """Return None for an outcome."""
    if side == "outcome" or (side is None and file.layout.is_binary):
        return None
    is_wide = bool(file.layout.column_traits)
    words = set(split_words(trait or "" if is_wide else file.path.as_posix()))
    if file.layout.format_name in KINDS_BY_FORMAT and not words & OUTCOME_WORDS:
        return KINDS_BY_FORMAT[file.layout.format_name]
    if words & EXPRESSION_WORDS:
        return "expression"
    if words & PROTEIN_WORDS and not words & {"outcome", "outcomes"}:
        return "protein"
    if side == "exposure" or words & EXPOSURE_WORDS:
        return "metabolite" if words & {"metabolite", "metabolites"} else "biomarker"
    return None


def _name_gene_product(file: StudyFile, directory: Path) -> str:
    """Use the file's name if it starts with a gene's, as `PCSK9.regenie` does, and else its directory's."""
    words = re.split(r"[_ .]", file.stem)
    if file.layout.column_traits and not file.stem.startswith("instrument"):
        return f"{file.stem}_qtl"
    if words[0].casefold() not in GENERIC_WORDS and not words[0].startswith("instrument"):
        return file.stem
    parents = [*reversed(file.path.parent.parts), directory.name]
    gene = next((name for name in parents if name.casefold() not in GENERIC_WORDS), directory.name)
    gene = next(
        (word for word in words if word.isupper() and word.casefold() not in GENERIC_WORDS), gene.upper()
    )
    qualifiers = [word for word in words if word.casefold() not in PROTEIN_WORDS and word != gene]
    return "_".join([gene, *qualifiers])


def _make_names_unique(tables: list[Table]) -> Iterator[Table]:
    counts = Counter(table["name"].casefold() for table in tables)
    for table in tables:
        is_repeated = counts[table["name"].casefold()] > 1
        suffix = re.sub(r"\W+", "_", TABLE_NAME.sub("", table["file"]))
        yield (
            table | {"name": f"{table['name']}_{suffix}"}
            if is_repeated and suffix != table["name"]
            else table
        )
