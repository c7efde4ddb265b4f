import pytest

from evidence.errors import InputError
from evidence.genomics.regions import Region
from evidence.io.gene_table import Gene, read_gene_table

TABLE = """gene_id,symbol,uniprot,chr,start,end,strand,biotype
ENSG01.4,ALPHA,P11111,chr6,100,900,-,protein_coding
ENSG02,ALPHA,,HSCHR6_MHC_COX,100,9000,+,protein_coding
ENSG03,ALPHA,,chr2,100,9000,+,lncRNA
ENSG04,BETA,P22222,Y,10,20,+,protein_coding
ENSG05,BETA,P22222,X,10,20,+,protein_coding
ENSG06,,,6,850,950,+,lncRNA
ENSG07,GAMMA,,1,10,20,+,miRNA
ENSG08,GAMMA,,2,10,20,+,miRNA
"""


def test_genes_are_found_by_any_name_and_by_region(tmp_path):
    (path := tmp_path / "genes.csv").write_text(TABLE)
    expected = Gene("ALPHA", "ENSG01", Region("6", 100, 900), -1, True)
    for damages_cache in (False, True, False):
        table = read_gene_table(path, tmp_path / "cache")
        assert [table.find_gene(name) for name in ("alpha", "ENSG01", "P11111")] == [expected] * 3
        assert table.find_gene("BETA").region.chromosome == "X"
        assert table.find_gene("GAMMA") is None and table.find_gene("DELTA") is None
        assert [gene.symbol for gene in table.list_genes(Region("6", 900, 2000))] == ["ALPHA", "ENSG06"]
        if damages_cache:
            next((tmp_path / "cache").glob("*.npz")).write_bytes(b"PK\x03\x04")


def test_a_table_without_positions_is_refused(tmp_path):
    (path := tmp_path / "genes.csv").write_text("seqid,uniprot,gene_name\n1-1,P11111,ALPHA\n")
    with pytest.raises(InputError, match="no column named any of chr"):
        read_gene_table(path)
