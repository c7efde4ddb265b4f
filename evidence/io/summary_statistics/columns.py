"""The role of each column, by the names that producers use. Letter case and punctuation are ignored."""

import re
from collections.abc import Callable, Mapping
from functools import lru_cache

from evidence.errors import InputError

type Roles = dict[str, str]
"""The header of the column that has each role."""

# In order of preference. BOLT-LMM has BP beside a GENPOS in centimorgans; REGENIE's GENPOS is in bases.
SPELLINGS = {
    "chromosome": "hm_chrom chromosome CHROM CHR chr_name SNPChr",
    "position": "hm_pos base_pair_location position POS BP GENPOS SNPPos chr_position",
    "beta": "hm_beta beta Effect b log_odds logOR EFFECT_SIZE slope all_inv_var_meta_beta "
    "frequentist_add_beta_1 ES",
    "ratio": "hm_odds_ratio odds_ratio OR hazard_ratio HR",
    "se": "se standard_error StdErr sebeta LOG(OR)_SE se_dgc slope_se log_odds_se StdErrLogOR "
    "all_inv_var_meta_sebeta frequentist_add_se_1",
    "ci_low": "hm_ci_lower ci_lower L95 OR_95L",
    "ci_high": "hm_ci_upper ci_upper U95 OR_95U",
    "z": "z zscore z_stat EZ",
    "p": "p p_value pval P_BOLT_LMM_INF P_BOLT_LMM p_dgc pval_nominal all_inv_var_meta_p "
    "frequentist_add_pvalue",
    "log_p": "neg_log_10_p_value LOG10P NEG_LOG10_P mlogp LP",
    "n": "n OBS_CT sample_size N_total TotalSampleSize NMISS all_total n_complete_samples NrSamples SS",
    "case_count": "N_case N_cases num_cases cases_total Nca NC",
    "control_count": "N_ctrl N_controls N_control num_controls controls_total Nco",
    "minor_frequency": "MAF ImpMAF all_maf minor_AF",
    "alt_count": "ac",
    "allele_number": "an",
    "minor_count": "ma_count",
    "test": "TEST",
    "keep": "mr_keep",
    "ref": "REF",
    "alt": "ALT",
    "trait": "molecular_trait_id phenotype_id gene_id trait_id trait phenotype protein ProbeID study_id",
}
VARIANT_SPELLINGS = "hm_rsid rsid rsids SNP variant ID MarkerName MarkerID SNPID variant_id Name rs_number rs"
EFFECT_ALLELE_SPELLINGS = "hm_effect_allele effect_allele EA Tested_Allele AssessedAllele coded_allele"
OTHER_ALLELE_SPELLINGS = "hm_other_allele other_allele non_effect_allele NEA OA non_coded_allele"
EFFECT_FREQUENCY_SPELLINGS = (
    "hm_effect_allele_frequency effect_allele_frequency effect_allele_freq EAF Freq_Tested_Allele "
    "Freq_Tested_Allele_in_HRS coded_allele_frequency"
)
FIRST_ALLELE_FREQUENCY_SPELLINGS = "A1FREQ AF1 Freq1 Freq.A1 Freq.A1.1000G.EUR"
# Frequency columns whose name ties them to one allele column.
FREQUENCY_SPELLINGS_BY_ALLELE = {
    "a1": FIRST_ALLELE_FREQUENCY_SPELLINGS,
    "allele1": FIRST_ALLELE_FREQUENCY_SPELLINGS,
    "allele2": "AF_Allele2",
    "referenceallele": "ref_allele_frequency",
}
ALT_FREQUENCY_SPELLINGS = "af_alt ALT_FREQ POOLED_ALT_AF ALT_AF fg_af_alt"
PARTNER_SPELLINGS = {
    "a1": "A2 A0",
    "a2": "A1",
    "a0": "A1",
    "allele0": "ALLELE1",
    "allele1": "ALLELE0 Allele2",
    "allele2": "Allele1",
    "allelea": "alleleB",
    "alleleb": "alleleA",
    "alt": "REF",
    "ref": "ALT",
}
ROLES = (
    "variant",
    "marker",
    "effect_allele",
    "other_allele",
    "frequency",
    "other_frequency",
    "alt_frequency",
    *SPELLINGS,
)
TEXT_ROLES = (
    "variant",
    "marker",
    "chromosome",
    "effect_allele",
    "other_allele",
    "ref",
    "alt",
    "trait",
    "test",
    "keep",
)

# The first format whose columns are all present names the file.
FORMAT_SIGNATURES = {
    "GWAS Catalog harmonised (legacy)": "hm_effect_allele hm_code",
    "GWAS Catalog harmonised": "base_pair_location hm_code",
    "GWAS Catalog (GWAS-SSF)": "base_pair_location effect_allele",
    "eQTL Catalogue": "molecular_trait_id ref alt",
    "GTEx": "variant_id slope slope_se",
    "eQTLGen": "AssessedAllele Zscore Gene",
    "deCODE": "effectAllele ImpMAF",
    "FinnGen meta-analysis": "all_inv_var_meta_beta fg_beta",
    "FinnGen": "sebeta af_alt",
    "BOLT-LMM": "ALLELE1 ALLELE0 BP GENPOS",
    "REGENIE": "ALLELE1 ALLELE0 GENPOS",
    "CARDIoGRAMplusC4D": "se_dgc",
    "GLGC 2021": "POOLED_ALT_AF EFFECT_SIZE",
    "GLGC 2013": "SNP_hg19 A1 A2",
    "SNPTEST": "alleleA alleleB frequentist_add_beta_1",
    "SAIGE": "Allele2 AF_Allele2",
    "METAL": "Allele1 Allele2 MarkerName",
    "PLINK 2": "A1 OBS_CT",
    "PLINK 1": "A1 NMISS",
    "fastGWA": "A1 A2 AF1",
}
MUNGESUMSTATS_COLUMNS = ["SNP", "CHR", "BP", "A1", "A2"]


@lru_cache(maxsize=4096)
def normalise_header(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


class Header:
    """Finds columns by spelling. `aliases` maps the name to match on to the header in the file."""

    def __init__(self, file_name: str, aliases: Mapping[str, str]) -> None:
        self.file_name = file_name
        self.aliases = aliases
        self._headers_by_key: dict[str, list[str]] = {}
        for alias, header in aliases.items():
            self._headers_by_key.setdefault(normalise_header(alias), []).append(header)

    def find_all(self, spellings: str) -> list[str]:
        keys = map(normalise_header, spellings.split())
        return [header for key in keys for header in self._headers_by_key.get(key, [])]

    def find(self, spellings: str) -> str | None:
        """Return the column with the first of the space-separated `spellings` that is present."""
        for spelling in spellings.split():
            headers = [self.aliases[spelling]] if spelling in self.aliases else self.find_all(spelling)
            if len(headers) > 1:
                raise InputError(f"{self.file_name} has both {' and '.join(headers)}. Rename one of them.")
            if headers:
                return headers[0]
        return None


def detect_format(header: Header) -> str:
    if list(header.aliases)[:5] == MUNGESUMSTATS_COLUMNS and "FRQ" in header.aliases:
        return "MungeSumstats"
    for format_name, signature in FORMAT_SIGNATURES.items():
        if all(header.find_all(spelling) for spelling in signature.split()):
            return format_name
    return "generic"


def find_roles(
    header: Header, format_name: str, mapped_roles: Roles, get_sample: Callable[[str], list[str]]
) -> Roles:
    """Return the column for each role. `mapped_roles` takes precedence, and "" there disables a role."""
    roles = {
        role: header.find(spellings) for role, spellings in SPELLINGS.items() if role not in mapped_roles
    }
    id_columns = header.find_all(VARIANT_SPELLINGS)
    roles["variant"] = max(
        id_columns, key=lambda name: any(cell[:2].lower() == "rs" for cell in get_sample(name)), default=None
    )
    if format_name == "eQTLGen":
        roles["trait"] = header.find("Gene")
    elif (study_column := header.find("id")) and study_column != roles["variant"] and not roles.get("trait"):
        # Beside a column of rsIDs, an `id` that repeats names the study, as in OpenGWAS exports.
        values = [value for value in get_sample(study_column) if value]
        if values and len(set(values)) <= len(values) / 2:
            roles["trait"] = study_column
    roles |= _find_allele_roles(header, format_name, mapped_roles)
    mapped_headers = set(mapped_roles.values())
    detected = {role: name for role, name in roles.items() if name not in mapped_headers}
    if mapped_roles.keys() & {"frequency", "other_frequency", "alt_frequency"}:
        detected |= dict.fromkeys(("frequency", "other_frequency", "alt_frequency"))
    if mapped_roles.get("ratio") or mapped_roles.get("z"):
        detected["beta"] = None
    # REF and ALT keep their roles when one of them is also mapped as the effect allele.
    detected |= {role: roles.get(role) for role in ("ref", "alt")}
    return {role: name for role, name in (detected | mapped_roles).items() if name}


def _find_allele_roles(header: Header, format_name: str, mapped_roles: Roles) -> dict[str, str | None]:
    """A frequency column is used only if its name, or the producer's convention, ties it to an allele."""
    effect = mapped_roles.get("effect_allele") or _find_effect_allele(header, format_name)
    if not effect:  # GTEx has its alleles inside variant_id, and af is that of ALT
        return {"frequency": header.find("af")} if format_name == "GTEx" else {}
    effect_key = normalise_header(effect)
    other = mapped_roles.get("other_allele") or header.find(
        PARTNER_SPELLINGS.get(effect_key, OTHER_ALLELE_SPELLINGS)
    )
    if other == effect:
        other = header.find(EFFECT_ALLELE_SPELLINGS)
    other = other or header.find(OTHER_ALLELE_SPELLINGS)
    spellings = f"{EFFECT_FREQUENCY_SPELLINGS} {FREQUENCY_SPELLINGS_BY_ALLELE.get(effect_key, '')}"
    if effect_key in ("a1", "a2", "allele1"):
        spellings += " freq FRQ"
    if effect_key == "alt":
        spellings += f" {ALT_FREQUENCY_SPELLINGS} AF"
    roles = {"effect_allele": effect, "other_allele": other if other != effect else None}
    if frequency := header.find(spellings):
        return roles | {"frequency": frequency}
    return roles | {
        "other_frequency": header.find(FREQUENCY_SPELLINGS_BY_ALLELE.get(normalise_header(other or ""), "")),
        "alt_frequency": header.find(ALT_FREQUENCY_SPELLINGS + (" AF" if effect_key == "ref" else "")),
    }


def _find_effect_allele(header: Header, format_name: str) -> str | None:
    if effect := header.find(EFFECT_ALLELE_SPELLINGS):
        return effect
    if format_name in ("MungeSumstats", "SNPTEST"):
        return header.find("A2 alleleB")
    if header.find("reference_allele") and header.find("other_allele"):  # GWAMA, CARDIoGRAM 2011
        return header.find("reference_allele")
    if header.find("Allele1") and header.find("Allele2"):
        if header.find("AF_Allele2 AC_Allele2"):
            return header.find("Allele2")
        if header.find("StdErr Direction"):
            return header.find("Allele1")
        raise InputError(
            f"{header.file_name} has Allele1 and Allele2. The effect is for the first in METAL's files and "
            "for the second in SAIGE's: map the column effect_allele to one of them."
        )
    return header.find("ALLELE1 A1 ALT")
