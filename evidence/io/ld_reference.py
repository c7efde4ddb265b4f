"""Open a source of linkage disequilibrium: a matrix, or a PLINK or VCF reference panel."""

from pathlib import Path
from typing import Protocol

from evidence.errors import InputError
from evidence.genomics.associations import Associations, ExclusionLog
from evidence.genomics.liftover import Chain
from evidence.io.ld.alignment import MAX_LD_VARIANTS, LdMatrix
from evidence.io.ld.matrix import ALREADY_ALIGNED, LdMatrixFile
from evidence.io.ld.panel import PlinkPanel, VcfPanel

__all__ = ["ALREADY_ALIGNED", "MAX_LD_VARIANTS", "LdMatrix", "LdReference", "open_ld_reference"]


class LdReference(Protocol):
    path: Path

    @property
    def has_alleles(self) -> bool:
        """Whether the source says which allele of each variant its correlations count."""

    def get_ld(self, associations: Associations, log: ExclusionLog, chain: Chain | None = None) -> LdMatrix:
        """Return correlations for the rows of `associations` that the source covers, and log the others."""


def open_ld_reference(
    path: Path, *, variants_path: Path | None = None, allele_column: str | None = None
) -> LdReference:
    """Open a panel (.bed, .pgen, .vcf, .vcf.gz, .bcf) or a matrix.

    `variants_path` lists the variants of a matrix, and `allele_column` names its column of counted alleles.
    `ALREADY_ALIGNED` there declares that the signs are for the effect alleles of the study.
    """
    if not path.is_file():
        raise InputError(f"The LD reference {path} does not exist.")
    name = path.name.lower()
    if name.endswith((".bed", ".pgen")):
        return PlinkPanel(path)
    if name.endswith((".vcf", ".vcf.gz", ".vcf.bgz", ".bcf")):
        return VcfPanel(path)
    return LdMatrixFile(path, variants_path, allele_column)
