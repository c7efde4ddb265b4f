"""The files of the `mr` and `coloc` commands, opened with the options that the command line gives each."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from evidence.errors import InputError
from evidence.genomics.associations import Associations, ExclusionLog
from evidence.genomics.liftover import Chain, read_chain
from evidence.io.ld_reference import LdMatrix, open_ld_reference
from evidence.io.summary_statistics import ReadOptions, SummaryStatisticsFile, open_summary_statistics

type Json = dict[str, Any]


@dataclass(frozen=True)
class CommandInputs:
    """`paths` has a file for each trait, the outcome's last. The dictionaries are keyed by index in it."""

    paths: Sequence[Path]
    read_options: dict[int, ReadOptions] = field(default_factory=dict)
    case_fractions: dict[int, float] = field(default_factory=dict)
    same_strand: bool = False
    chain_path: Path | None = None
    ld_path: Path | None = None
    ld_variants_path: Path | None = None
    ld_allele_column: str | None = None

    @cached_property
    def files(self) -> list[SummaryStatisticsFile]:
        files = []
        for index, path in enumerate(self.paths):
            options = self.read_options.get(index, ReadOptions())
            is_outcome = index == len(self.paths) - 1
            files.append(
                open_summary_statistics(path, replace(options, side="outcome" if is_outcome else "exposure"))
            )
        return files

    @cached_property
    def chain(self) -> Chain | None:
        return read_chain(self.chain_path) if self.chain_path else None

    def describe_files(self) -> list[Json]:
        return [
            {
                "file": file.path.name,
                "format": file.layout.format_name,
                "build": file.layout.build,
                "trait": file.options.trait,
                "effect_allele_column": file.layout.columns.get("effect_allele"),
            }
            for file in self.files
        ]

    def read_ld(self, associations: Associations, log: ExclusionLog) -> LdMatrix:
        """A matrix that names no alleles is taken to be for the effect alleles of `associations`."""
        assert self.ld_path
        reference = open_ld_reference(
            self.ld_path, variants_path=self.ld_variants_path, allele_column=self.ld_allele_column
        )
        if reference.has_alleles and not associations.has_alleles:
            raise InputError(
                f"{self.ld_path.name} gives r for named alleles, but {associations.source} has no alleles to "
                "align it with. Add effect_allele and other_allele."
            )
        ld = reference.get_ld(associations, log, self.chain)
        if not len(ld.indices):
            raise InputError(f"{self.ld_path.name} names none of the variants. Use the same names in both.")
        return ld


def use_file_ids(associations: Associations) -> Associations:
    """Name each variant as its file does, where the file gives an id."""
    return replace(
        associations, variant=np.where(associations.name != "", associations.name, associations.variant)
    )
