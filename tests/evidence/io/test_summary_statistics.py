import gzip
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pysam
import pytest
from pytest import approx

from benchmarks.summary_statistics_files import write_gwas_file
from evidence.errors import InputError
from evidence.genomics.associations import ARRAY_FIELDS, ExclusionLog, create_associations
from evidence.genomics.regions import Region
from evidence.io.summary_statistics import ReadOptions, inspect_file, open_summary_statistics, table_source
from evidence.io.summary_statistics.rows import RowParser

REGION = Region("3", 10_000, 90_000)
# Each describes X:500, where G (against A) has beta 0.1 and SE 0.01: header, row, build, frequency of G.
FORMATS = {
    "UKB-PPP": (
        "CHROM GENPOS ID ALLELE0 ALLELE1 A1FREQ N TEST BETA SE",
        "23 500 X:900:A:G:imp:v1 A G 0.2 900 ADD 0.1 0.01",
        "GRCh38",
        0.2,
    ),
    "deCODE": (
        "Chrom Pos Name rsids effectAllele otherAllele Beta SE N ImpMAF",
        "chrX 500 chrX:500:G:A rs1,rs2 G A 0.1 0.01 900 0.2",
        "GRCh38",
        np.nan,
    ),
    "FinnGen": ("#chrom pos ref alt rsids beta sebeta af_alt", "23 500 A G rs1 0.1 0.01 0.2", "GRCh38", 0.2),
    "GWAS Catalog harmonised (legacy)": (
        "hm_chrom hm_pos hm_other_allele hm_effect_allele hm_beta hm_code effect_allele beta standard_error",
        "X 500 A G 0.1 11 A -0.1 0.01",
        "GRCh38",
        np.nan,
    ),
    "eQTL Catalogue": (
        "molecular_trait_id chromosome position ref alt maf beta se ac an",
        "ENSG1 X 500 A G 0.2 0.1 0.01 80 100",
        "GRCh38",
        0.8,
    ),
    "GTEx": (
        "phenotype_id variant_id af slope slope_se",
        "ENSG1.5 chrX_500_A_G_b38 0.2 0.1 0.01",
        "GRCh38",
        0.2,
    ),
    "CARDIoGRAMplusC4D": (
        "markername chr bp_hg19 effect_allele noneffect_allele effect_allele_freq beta se_dgc",
        "rs1 X 500 G A 0.2 0.1 0.01",
        "GRCh37",
        0.2,
    ),
    "GLGC 2013": (
        "SNP_hg18 SNP_hg19 rsid A1 A2 beta se Freq.A1.1000G.EUR",
        "chrX:400 chrX:500 rs1 g a 0.1 0.01 0.2",
        "GRCh37",
        0.2,
    ),
    "GLGC 2021": (
        "rsID CHROM POS_b37 REF ALT POOLED_ALT_AF EFFECT_SIZE SE",
        "rs1 X 500 A G 0.2 0.1 0.01",
        "GRCh37",
        0.2,
    ),
    "generic": ("SNP CHR BP EA NEA EAF Z N", "rs1 X 500 G A 0.2 10 31150", None, 0.2),
}


def write_lines(path, *lines, delimiter="\t"):
    path.write_text("".join(line.replace(" ", delimiter) + "\n" for line in lines))
    return path


def read_all(path, **options):
    return open_summary_statistics(path, ReadOptions(**options)).read_all(ExclusionLog())


def assert_equal_rows(actual, expected):
    assert len(expected)
    for name in ARRAY_FIELDS:
        np.testing.assert_array_equal(getattr(actual, name), getattr(expected, name))


@pytest.mark.parametrize("delimiter", ["\t", ",", "   "])
@pytest.mark.parametrize("format_name", FORMATS)
def test_format(format_name, delimiter, tmp_path):
    header, row, build, frequency = FORMATS[format_name]
    row = row.replace("rs1,rs2", '"rs1,rs2"') if delimiter == "," else row
    path = write_lines(tmp_path / "study.txt", header, row, delimiter=delimiter)
    rows = read_all(path)
    assert (inspect_file(path).format_name, rows.build) == (format_name, build)
    assert (*rows.chromosome, *rows.position, *rows.effect_allele, *rows.other_allele) == ("X", 500, "G", "A")
    assert (*rows.beta, *rows.se, *rows.frequency) == approx((0.1, 0.01, frequency), nan_ok=True)


def test_parquet_and_decimal_commas_read_as_plain_text(tmp_path):
    path = write_gwas_file(tmp_path / "study.tsv", 44, 0)
    table = pd.read_csv(path, sep="\t")
    table.to_parquet(tmp_path / "study.parquet")
    table.to_csv(tmp_path / "study.csv", sep=";", decimal=",", index=False)
    for name in "study.parquet", "study.csv":
        assert_equal_rows(read_all(tmp_path / name), read_all(path))


def test_two_sample_mr_table_honours_mr_keep(tmp_path):
    path = write_lines(
        tmp_path / "table.tsv",
        "SNP beta.exposure se.exposure beta.outcome se.outcome chr.outcome pos.outcome mr_keep",
        "rs1 0.2 0.01 0.1 0.02 1 100 TRUE",
        "rs2 0.3 0.01 0.9 0.02 2 100 FALSE",
    )
    exposure, outcome = read_all(path, side="exposure"), read_all(path, side="outcome")
    assert (*exposure.beta, *outcome.beta, *exposure.position) == (0.2, 0.1, 100)
    with pytest.raises(InputError, match="Set side"):
        read_all(path)


def test_column_map(tmp_path):
    path = write_lines(tmp_path / "study.tsv", "key plus minus size error", "rs1 G A 0.1 0.01")
    with pytest.raises(InputError, match="map a column to the role beta"):
        inspect_file(path)
    columns = {
        "variant": "key",
        "effect_allele": "plus",
        "other_allele": "minus",
        "beta": "size",
        "se": "error",
    }
    assert read_all(path, columns=columns).z == approx([10])
    with pytest.raises(InputError, match="no column 'absent'"):
        read_all(path, columns=columns | {"n": "absent"})


def test_traits_in_an_unknown_column_are_not_pooled(tmp_path):
    lines = [f"rs{number} {tissue} 0.{tissue} 0.1" for tissue in (1, 2) for number in range(1, 31)]
    path = write_lines(tmp_path / "study.tsv", "SNP tissue beta se", *lines)
    with pytest.raises(InputError, match="several traits"):
        read_all(path)
    assert read_all(path, columns={"trait": "tissue"}, trait="2").beta.tolist() == [0.2] * 30


@pytest.fixture(scope="module")
def large_file(tmp_path_factory):
    """Two traits on shuffled rows, in a file large enough for threads and the cache."""
    path = write_gwas_file(tmp_path_factory.mktemp("gwas") / "study.tsv", 11_000, 0)
    header, *lines = path.read_text().splitlines()
    rows = [f"{trait}\t{line}" for line in lines for trait in "AB" if trait == "A" or line[0] != "1"]
    np.random.default_rng(0).shuffle(rows)
    return write_lines(path, f"trait\t{header}", *rows)


def test_the_cache_gives_the_same_rows_without_parsing(large_file, tmp_path, monkeypatch):
    monkeypatch.setattr(table_source, "CHUNK_BYTES", 300_000)
    options, log = ReadOptions(trait="A"), ExclusionLog()
    scanned = open_summary_statistics(large_file, options)
    rows = scanned.read_all(log)
    by_rsid = create_associations(110, rsid=rows.rsid[::100])
    assert open_summary_statistics(large_file, None, tmp_path).list_traits() in (["A", "B"], ["B", "A"])
    extent = scanned.get_extent()
    monkeypatch.setattr(RowParser, "read_batches", None)
    cached = open_summary_statistics(large_file, options, tmp_path)
    assert (cached.row_count, cached.get_extent()) == (11_000, extent)
    assert_equal_rows(cached.read_all(log), rows)
    assert_equal_rows(cached.read_region(REGION, log), rows.select(rows.is_in_region(REGION)))
    assert_equal_rows(cached.read_significant(0.05, log), rows.select(np.abs(rows.z) > 1.959964))
    assert_equal_rows(cached.read_matching(by_rsid, log), rows.select(slice(None, None, 100)))
    assert not len(
        open_summary_statistics(large_file, ReadOptions(trait="B"), tmp_path).read_significant(1e-9, log)
    )
    assert {path.stat().st_mode & 0o077 for path in tmp_path.iterdir()} == {0}


@pytest.mark.parametrize("fraction", [0.001, 0.5, 0.999, 0.99999, None])
def test_a_damaged_cache_is_rebuilt(fraction, large_file, tmp_path):
    def read_rows(_=None):
        return open_summary_statistics(large_file, ReadOptions(trait="A"), tmp_path).read_all(ExclusionLog())

    expected = read_rows()
    (path,) = tmp_path.glob("*.rows")
    content = path.read_bytes()
    damaged = bytearray(content if fraction else content[:1000])
    damaged[int(len(damaged) * (fraction or 0))] ^= 0xFF
    path.write_bytes(damaged)
    with ThreadPoolExecutor(2) as executor:
        for rows in executor.map(read_rows, range(2)):
            assert_equal_rows(rows, expected)
    assert path.read_bytes() != damaged


def test_a_changed_file_replaces_its_cache(tmp_path):
    betas = []
    for seed in range(2):
        path = write_gwas_file(tmp_path / "study.tsv", 6_000, seed)
        betas.append(open_summary_statistics(path, None, tmp_path / "cache").read_all(ExclusionLog()).beta)
        assert betas[-1] == approx(read_all(path).beta)
    assert betas[0] != approx(betas[1]) and len(list((tmp_path / "cache").glob("*.rows"))) == 1


def test_tabix_reads_without_a_scan(tmp_path, monkeypatch):
    path = write_gwas_file(tmp_path / "study.tsv", 2_200, 0)
    rows = read_all(path, build="GRCh38")
    pysam.tabix_index(str(path), seq_col=0, start_col=1, end_col=1, line_skip=1)
    monkeypatch.setattr(RowParser, "read_batches", None)
    file = open_summary_statistics(tmp_path / "study.tsv.gz", ReadOptions(build="GRCh38"))
    assert_equal_rows(file.read_region(REGION, ExclusionLog()), rows.select(rows.is_in_region(REGION)))
    assert_equal_rows(file.read_matching(rows.select([5, 6, 900]), ExclusionLog()), rows.select([5, 6, 900]))


def test_a_truncated_file_is_refused(large_file, tmp_path):
    (tmp_path / "study.gz").write_bytes(gzip.compress(large_file.read_bytes(), 1)[:-5000])
    with pytest.raises(InputError, match="truncated"):
        open_summary_statistics(tmp_path / "study.gz", None, tmp_path / "cache").list_traits()
    assert [path.suffix for path in (tmp_path / "cache").iterdir()] in ([], [".lock"])


def test_reading_imports_neither_pandas_nor_scipy(large_file, tmp_path):
    script = (
        "import sys; from pathlib import Path\n"
        "from evidence.genomics.associations import ExclusionLog\n"
        "from evidence.io.summary_statistics import ReadOptions, open_summary_statistics\n"
        "file = open_summary_statistics(Path(sys.argv[1]), ReadOptions(trait='A'), Path(sys.argv[2]))\n"
        "print(len(file.read_all(ExclusionLog())), {'pandas', 'scipy'} & set(sys.modules))"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", script, large_file, tmp_path], text=True)
        == "11000 set()\n"
    )
