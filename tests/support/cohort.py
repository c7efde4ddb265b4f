"""One small seeded cohort with planted effects and real-looking names, written in any supported format.

    directory = write_cohort(make_cohort(), tmp_path, genotypes="bed", tables="csv")

The genes' names and positions look real; every number is simulated.
"""

import gzip
from dataclasses import dataclass

import cyvcf2
import numpy as np
import pandas as pd
import pgenlib
import tomli_w
from bed_reader import to_bed
from scipy import special

GENOTYPE_FORMATS = ("vcf.gz", "vcf", "dosage.vcf.gz", "bcf", "bed", "pgen", "chromosomes")
TABLE_FORMATS = ("parquet", "csv", "tsv.gz", "spreadsheet", "olink")

GENES = pd.DataFrame(
    [
        ("PCSK9", "Q8NBP7", "NARC1|FH3", "1", 55_039_000),
        ("IL6R", "P08887", "CD126|GP80", "1", 154_405_000),
        ("CRP", "P02741", "PTX1", "1", 159_712_000),
        ("APOB", "P04114", "FLDB", "2", 21_001_000),
        ("ADIPOQ", "Q15848", "ACRP30|GBP28", "3", 186_842_000),
        ("LPA", "P08519", "APOA", "6", 160_531_000),
        ("LEP", "P41159", "OB", "7", 128_241_000),
        ("LPL", "P06858", "LIPD", "8", 19_939_000),
        ("APOA1", "P02647", "APOA", "11", 116_835_000),
        ("CETP", "P11597", "BPIFF", "16", 56_961_000),
        ("ACE", "P12821", "CD143|DCP1", "17", 63_477_000),
        ("GDF15", "Q99988", "MIC1|NAG1", "19", 18_386_000),
    ],
    columns=["symbol", "uniprot", "synonyms", "chrom", "start"],
).assign(end=lambda genes: genes.start + 25_000)
DRIVERS = {"PCSK9": 0.5, "LPL": -0.5}
"""Effects on liability per SD. The synonym APOA belongs to two proteins."""
CONFOUNDED, CONSEQUENCE = "CRP", "GDF15"
VARIANTS_PER_GENE = 12


@dataclass(frozen=True)
class SimulatedCohort:
    """`calls` is (variants, samples): the ALT count, or -1. The tables are indexed by `eid`."""

    variants: pd.DataFrame
    calls: np.ndarray
    proteins: pd.DataFrame
    phenotypes: pd.DataFrame
    diagnoses: pd.DataFrame

    @property
    def ids(self):
        return list(self.phenotypes.index)


def make_cohort(sample_count=3000, seed=0, background_count=300) -> SimulatedCohort:
    """Each protein has a cis variant in an LD block. Background variants lie far from every gene."""
    rng = np.random.default_rng(seed)
    ids = pd.Index([str(4_100_000 + 7 * index) for index in range(sample_count)], name="eid")
    variants, calls = _simulate_genotypes(rng, sample_count, background_count)
    age, male = rng.integers(40, 70, sample_count), rng.integers(0, 2, sample_count)
    confounder = rng.normal(size=sample_count)
    cis = calls[VARIANTS_PER_GENE // 2 :: VARIANTS_PER_GENE][: len(GENES)].T
    levels = 0.5 * (cis - cis.mean(0)) / cis.std(0) + 0.85 * rng.normal(size=cis.shape)
    proteins = pd.DataFrame(levels, ids, list(GENES.symbol))
    liability = sum(effect * proteins[name].to_numpy() for name, effect in DRIVERS.items())
    liability += 0.5 * confounder + 0.02 * (age - 55) + 0.2 * male + 0.5 * rng.normal(size=sample_count)
    proteins[CONFOUNDED] += 0.6 * confounder
    proteins[CONSEQUENCE] += 0.5 * liability
    proteins = (proteins * rng.uniform(0.5, 2, len(GENES)) + rng.uniform(-1, 8, len(GENES))).round(3)
    is_case = rng.random(sample_count) < special.expit(1.6 * liability - 1)
    lifetime = rng.exponential(30 * np.exp(-1.2 * liability))
    table = {
        "age": age,
        "sex": np.where(male, "Male", "Female"),
        "bmi": np.where(rng.random(sample_count) < 0.02, np.nan, rng.normal(27, 4, sample_count).round(1)),
        "smoking": rng.choice([0, 1, 2, -3], sample_count, p=[0.5, 0.3, 0.18, 0.02]),
        "site": rng.choice(["Leeds", "Oxford", "Bristol"], sample_count),
        "cad": is_case.astype(int),
        "ldl": (3.5 + 0.8 * liability.clip(-4, 4)).round(2),
        "died": (lifetime < 12).astype(int),
        "followup_years": lifetime.clip(0.01, 12).round(2),
    }
    calls[rng.random(calls.shape) < 0.005] = -1
    order = variants.sort_values(["chrom", "pos"]).index
    return SimulatedCohort(
        variants.loc[order].reset_index(drop=True),
        calls[order],
        proteins.mask(rng.random(proteins.shape) < 0.02),
        pd.DataFrame(table, ids),
        _simulate_diagnoses(rng, ids, is_case),
    )


def write_cohort(cohort: SimulatedCohort, directory, genotypes="vcf.gz", tables="parquet", write_config=True):
    """With `write_config`, also write a cohort.toml with four outcomes."""
    directory.mkdir(parents=True, exist_ok=True)
    shuffled = cohort.proteins.sample(frac=1, random_state=1).reset_index()
    proteins = write_table(
        _to_olink_format(shuffled) if tables == "olink" else shuffled, directory / "npx", tables
    )
    phenotype_file = write_table(
        cohort.phenotypes.sample(frac=1, random_state=2).reset_index(), directory / "people", tables
    )
    diagnoses = write_table(cohort.diagnoses, directory / "hospital", tables)
    config = {
        "version": 1,
        "genotypes": {"file": write_genotypes(cohort, directory, genotypes)},
        "proteins": {"file": proteins},
        "covariates": {
            "file": phenotype_file,
            "numbers": ["age", "bmi"],
            "categories": ["sex", "smoking"],
            "centre": "site",
        },
        "annotation": {"file": write_table(GENES, directory / "genes", tables)},
        "diagnoses": {"file": diagnoses, "baseline": "2015-01-01"},
        "death": {"file": phenotype_file, "column": "died", "time": "followup_years"},
        "outcomes": [
            {"name": "cad", "kind": "binary", "label": "coronary artery disease"},
            {
                "name": "ldl",
                "kind": "number",
                "label": "LDL cholesterol",
                "unit": "mmol/L",
                "higher_is_worse": True,
            },
            {
                "name": "survival",
                "kind": "time_to_event",
                "label": "death",
                "column": "died",
                "time": "followup_years",
            },
            {
                "name": "ischaemia",
                "kind": "icd10",
                "label": "ischaemic heart disease",
                "codes": ["I21", "I25"],
            },
        ],
    }
    if write_config:
        (directory / "cohort.toml").write_text(tomli_w.dumps(config))
    return directory


def write_table(table, stem, style):
    """Returns the file's name. A `spreadsheet` has most of what a European spreadsheet does to a table."""
    path = stem.with_suffix({"parquet": ".parquet", "tsv.gz": ".tsv.gz"}.get(style, ".csv"))
    if style == "parquet":
        table.astype({"eid": int} if "eid" in table else {}).to_parquet(path, index=False)
    elif style == "spreadsheet":
        upper_case = table.rename(columns=str.upper)
        text = upper_case.to_csv(sep=";", decimal=",", index=False, na_rep="#N/A", date_format="%d.%m.%Y")
        gap = ";" * (table.shape[1] - 1)
        path.write_text(f"Export, final{gap}\n{gap}\n{text}{gap}\n\n", encoding="utf-8-sig", newline="\r\n")
    else:
        table.to_csv(path, sep="\t" if style == "tsv.gz" else ",", index=False, na_rep="NA")
    return path.name


def write_genotypes(cohort: SimulatedCohort, directory, style):
    """Returns what `genotypes.file` should be set to."""
    variants, calls, path = cohort.variants, cohort.calls, directory / f"array.{style}"
    if style == "chromosomes":
        for chrom, part in variants.groupby("chrom"):
            order = np.random.default_rng(chrom).permutation(len(cohort.ids))
            text = _format_calls(part, calls[part.index][:, order], np.array(cohort.ids)[order])
            (directory / f"chr{chrom}.vcf").write_text(text)
        return "chr*.vcf"
    if style == "bed":
        columns = {
            "sid": "id",
            "chromosome": "chrom",
            "bp_position": "pos",
            "allele_1": "alt",
            "allele_2": "ref",
        }
        properties = {name: variants[column].tolist() for name, column in columns.items()}
        to_bed(path, np.where(calls < 0, -127, calls).T, properties | {"iid": cohort.ids}, num_threads=1)
    elif style == "pgen":
        with pgenlib.PgenWriter(bytes(path), len(cohort.ids), len(variants), False) as writer:
            writer.append_biallelic_batch(np.where(calls < 0, -9, calls).astype(np.int8))
        path.with_suffix(".psam").write_text("\n".join(["#IID", *cohort.ids, ""]))
        path.with_suffix(".pvar").write_text(
            "#" + variants.rename(columns=str.upper).to_csv(sep="\t", index=False)
        )
    elif style == "bcf":
        write_bcf(_format_calls(variants, calls, cohort.ids), path)
    else:
        text = _format_calls(variants, calls, cohort.ids, dosages="dosage" in style).encode()
        path.write_bytes(gzip.compress(text, 1) if style.endswith("gz") else text)
    return path.name


def format_vcf(samples, lines):
    """A header for these samples above the lines, whose fields may be separated by spaces."""
    contigs = dict.fromkeys(line.split(maxsplit=1)[0] for line in lines)
    header = [
        "##fileformat=VCFv4.2",
        *(f"##contig=<ID={contig}>" for contig in contigs),
        '##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">',
        '##FORMAT=<ID=DP,Number=1,Type=Integer,Description="Depth">',
        '##FILTER=<ID=LowQual,Description="Low quality">',
        '##INFO=<ID=R2,Number=1,Type=Float,Description="Imputation quality">',
        '##FORMAT=<ID=GP,Number=G,Type=Float,Description="Genotype probabilities">',
        '##FORMAT=<ID=DS,Number=A,Type=Float,Description="Dosage">',
        "\t".join(["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT", *samples]),
    ]
    return "\n".join([*header, *(line.replace(" ", "\t") for line in lines), ""])


def write_bcf(text, path):
    source = path.with_suffix(".source")
    source.write_text(text)
    reader = cyvcf2.VCF(str(source))
    writer = cyvcf2.Writer(str(path), reader, mode="wb")
    for record in reader:
        writer.write_record(record)
    writer.close()
    reader.close()
    source.unlink()


def _format_calls(variants, calls, ids, dosages=False):
    call_texts = ["0|0:31:0", "1|0:9:1.000", "1|1:120:2", ".:0"] if dosages else ["0/0", "0|1", "1/1", "./."]
    keys = "GT:DP:DS" if dosages else "GT"
    lines = [
        f"chr{site.chrom} {site.pos} {site.id} {site.ref} {site.alt} . PASS . {keys} {' '.join(row)}"
        for site, row in zip(variants.itertuples(), np.array(call_texts, object)[calls], strict=True)
    ]
    return format_vcf(ids, lines)


def _simulate_genotypes(rng, sample_count, background_count):
    count = len(GENES) * VARIANTS_PER_GENE + background_count
    latent = rng.normal(size=(count, 2, sample_count))
    for index in range(len(GENES) * VARIANTS_PER_GENE):
        if index % VARIANTS_PER_GENE:
            latent[index] = 0.85 * latent[index - 1] + np.sqrt(1 - 0.85**2) * latent[index]
    calls = (latent < special.ndtri(rng.uniform(0.15, 0.5, (count, 1, 1)))).sum(1).astype(np.int8)
    near = np.add.outer(GENES.start.to_numpy(), 4000 * np.arange(VARIANTS_PER_GENE) - 10_000).ravel()
    variants = {
        "chrom": [
            *np.repeat(GENES.chrom.astype(int), VARIANTS_PER_GENE),
            *rng.choice([4, 5, 9, 10], background_count),
        ],
        "pos": [*near, *(1 + rng.choice(130_000_000, background_count, replace=False))],
        "id": [f"rs{1_000_003 + 911 * index}" for index in range(count)],
        "ref": rng.choice(["A", "T"], count),
        "alt": rng.choice(["C", "G"], count),
    }
    return pd.DataFrame(variants), calls


def _simulate_diagnoses(rng, ids, is_case):
    sample_ids = [*ids[is_case], *rng.choice(ids, len(ids))]
    codes = [*rng.choice(["I25.1", "I21.9"], is_case.sum()), *rng.choice(["J45", "M54.5", "K21.0"], len(ids))]
    dates = pd.Timestamp("2005-01-01") + pd.to_timedelta(rng.integers(0, 7000, len(sample_ids)), unit="D")
    return pd.DataFrame({"eid": sample_ids, "icd10": codes, "date": dates})


def _to_olink_format(wide):
    """With the control sample that Olink repeats on every plate."""
    controls = wide.head(2).assign(eid="CONTROL_SAMPLE")
    long = pd.concat([wide, controls]).melt("eid", var_name="Assay", value_name="NPX")
    genes = GENES.set_index("symbol").assign(olink=[f"OID2{index:04}" for index in range(len(GENES))])
    annotations = {"OlinkID": long.Assay.map(genes.olink), "UniProt": long.Assay.map(genes.uniprot)}
    return long.rename(columns={"eid": "SampleID"}).assign(**annotations, QC_Warning="PASS")
