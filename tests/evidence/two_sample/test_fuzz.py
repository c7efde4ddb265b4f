"""Damaged files give a result or a refusal: never a traceback, a NaN or a numerical warning."""

import json
import os
import random

import pytest

from tests.support.sumstats import run

ROUNDS = int(os.environ.get("TARGETCARD_FUZZ_ROUNDS", "60"))
JUNK = [
    *["", "NA", "0", "-1", "1", "inf", "-inf", "1e308", "1e-320", "1e29", "1e-29", "1e-12", "0.999999"],
    *["x", "A", "T", "G", "rs1", "rs2", "OR", "beta", "se", "p", "N", "TEST", "MAF", "REF", "é", '"', "1,5"],
]
GWAS = """rsid chr pos EA NEA eaf beta se p n
rs1 1 100 A G 0.3 0.2 0.01 1e-88 9000
rs2 1 200 C G 0.2 -0.1 0.01 1e-23 9000
rs3 1 300 C T 0.4 0.15 0.02 1e-13 9000
rs4 1 400 A C 0.1 0.12 0.01 1e-32 9000"""
FILES = {
    "x": GWAS,
    "y": GWAS.replace("0.1", "0.3"),
    "z": GWAS.replace("0.2 0.01", "0.02 0.01"),
    "table": "variant bx bxse by byse nx ny\nrs1 0.2 0.01 0.1 0.02 9000 8000\n"
    "rs2 -0.1 0.01 -0.04 0.02 9000 8000\nrs3 0.15 0.01 0.08 0.02 9000 8000",
    "ld": "id rs1 rs2 rs3 rs4\nrs1 1 -0.3 0.2 0\nrs2 -0.3 1 0 0\nrs3 0.2 0 1 0.1\nrs4 0 0 0.1 1",
}
COMMANDS = ["mr table", "mr table --ld ld", "mr x y --clump-kb 0", "mr x y z --ld ld", "coloc x y --ld ld"]


def damaged(text, rng):
    rows = [line.split() for line in text.splitlines()]
    for _ in range(rng.randint(0, 3)):
        row, column, kind = rng.choice(rows), rng.randrange(len(rows[0])), rng.random()
        if kind < 0.7:
            row[column] = rng.choice(JUNK)
        elif kind < 0.8:
            rows.append(list(row))
        elif kind < 0.9:
            rows.remove(row)
        else:
            junk = rng.choice(JUNK)
            for each in rows[1:]:
                each[column] = junk
    return "\n".join(map("\t".join, rows)) + "\n"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("command", COMMANDS)
def test_damaged_files(command, tmp_path):
    rng, finished = random.Random(command), 0
    arguments = [tmp_path / word if word in FILES else word for word in command.split()]
    for _ in range(ROUNDS):
        for name, text in FILES.items():
            (tmp_path / name).write_text(damaged(text, rng) if rng.random() < 0.6 else text, encoding="utf-8")
        result = run(*arguments, "--json")
        if result.exit_code == 0:
            assert json.loads(result.stdout) and run(*arguments).exit_code == 0
            finished += 1
        else:
            assert result.stderr.startswith("Error: ")
    assert 0 < finished < ROUNDS
