"""The commands and the Python API on a study collection."""

import os

import pandas as pd
import pytest
from pytest import approx
from statsmodels.stats.multitest import multipletests

import targetcard
from tests.support.collection import (
    get_json,
    run_command,
    simulate_disease,
    simulate_locus,
    write_example_collection,
)


@pytest.fixture
def directory(tmp_path):
    return write_example_collection(tmp_path / "studies")


def test_a_directory_is_drafted_checked_and_left_unchanged(tmp_path):
    directory = tmp_path / "data"
    for path, table in {
        "pqtl/GENE1.tsv.gz": simulate_locus({60: 0.5}, seed=1),
        "gwas/cad.csv": simulate_disease({60: 0.1}),
    }.items():
        (directory / path).parent.mkdir(parents=True)
        table.to_csv(directory / path, sep="," if path.endswith("csv") else "\t", index=False)
    files = sorted(directory.rglob("*"))

    assert "GENE1 (protein)" in run_command("world", "add", "gwas", directory).output
    assert "effect allele: effect_allele" in run_command("world", "check", "gwas").output
    assert get_json("card", "gwas", "gene 1", "--outcome", "Coronary Artery Disease")["verdict"] == "driver"
    assert sorted(directory.rglob("*")) == files


def test_check_exits_with_an_error_on_mislabelled_alleles(directory):
    path = directory / "exposures_GENE1.tsv"
    path.write_text(path.read_text().replace("\tA\tG\t", "\tG\tA\t"))

    result = run_command("world", "check", directory)

    assert result.exit_code == 1 and "GENE1 on cad: ERROR: Allele frequencies" in result.output


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["card", "GENE1", "--outcome", "asthma"], "no outcome called 'asthma'. It has: cad, gout and ldl"),
        (["card", "BAG3"], "exposures are GENE1, GENE2 and LDL"),
        (["screen", "--out", "table.xlsx"], ".csv, .tsv or .parquet"),
        (["scan", "--out", "scan.parquet"], "participant-level data"),
    ],
)
def test_errors_name_their_cause(directory, arguments, message):
    result = run_command(arguments[0], directory, *arguments[1:])

    assert result.exit_code == 1 and message in result.output


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('kind = "biomarker"', 'kind = "lipid"', "exposures.3.kind"),
        ('name = "GENE2"', 'name = "gene1"', "2 exposures are named"),
        ("version = 1", "version = 2", "Upgrade"),
        ("exposures_GENE1.tsv", "absent.tsv", "absent.tsv of GENE1 does not exist"),
    ],
)
def test_a_faulty_configuration_is_an_error(directory, old, new, message):
    path = directory / "studies.toml"
    path.write_text(path.read_text().replace(old, new))

    result = run_command("card", directory, "GENE1")

    assert result.exit_code == 1 and message in result.output


def test_a_file_pattern_makes_a_study_of_each_file(directory):
    (directory / "studies.toml").write_text(
        'exposures = [{kind = "protein", file = "exposures_G{name}.tsv"}]\n'
        'outcomes = [{name = "cad", kind = "binary", file = "outcomes_cad.tsv"}]'
    )

    assert [row["protein"] for row in get_json("screen", directory)] == ["ENE1", "ENE2"]


@pytest.mark.parametrize(
    ("name", "read_table"), [("screen.csv", pd.read_csv), ("screen.parquet", pd.read_parquet)]
)
def test_a_screen_matches_the_cards_and_gives_the_fdr(directory, tmp_path, name, read_table):
    assert run_command("screen", directory, "--out", tmp_path / name).exit_code == 0

    table = read_table(tmp_path / name)

    assert table.fdr.tolist() == approx(multipletests(table.p, method="fdr_bh")[1].tolist())
    assert dict(zip(table.protein, table.verdict, strict=True)) == {
        "LDL": "driver",
        "GENE1": "driver",
        "GENE2": "no_support",
    }
    card, row = get_json("card", directory, "GENE1"), table.set_index("protein").loc["GENE1"]
    assert (row.beta, row.h4) == approx((card["mr"]["beta"], card["coloc"]["h4"]))


def test_a_card_on_every_outcome_shows_benefit_and_harm(directory):
    card = get_json("card", directory, "GENE1", "--outcome", "all")

    assert (card["headline"], card["direction"]) == ("LIKELY CAUSAL FOR 2 OF 3 OUTCOMES", None)
    assert "help coronary artery disease, but to worsen gout" in card["reason"]
    assert {row["outcome"]: row["direction"] for row in card["outcomes"]} == {
        "cad": "inhibit",
        "gout": "activate",
        "ldl": None,
    }


@pytest.mark.parametrize(
    ("molecule", "outcome", "figures"),
    [
        ("GENE1", "cad", ["forest", "locus"]),
        ("LDL", "cad", ["forest", "scatter", "leave_one_out"]),
        ("GENE1", "all", ["outcomes"]),
    ],
)
def test_a_bundle_replays_recomputes_and_draws(directory, tmp_path, molecule, outcome, figures):
    card, bundle = targetcard.make_card(directory, molecule, outcome), tmp_path / "bundle.json"
    run_command("export", card.run, "--out", bundle)

    replayed = targetcard.replay_bundle(bundle)

    assert replayed.to_dict() == card.to_dict() == targetcard.load_card(card.run).to_dict()
    assert str(tmp_path) not in bundle.read_text()
    assert get_json("replay", bundle, "--recompute", "--world", directory)["recomputed"]["differences"] == []
    assert [
        key for key, figure in replayed.draw_figures().items() if figure.png.startswith(b"\x89PNG")
    ] == figures


def test_the_page_has_the_strobe_mr_items_and_escapes_names(directory):
    path = directory / "studies.toml"
    path.write_text(path.read_text().replace("coronary artery disease", "<b>disease</b>"))

    page = targetcard.make_card(directory, "GENE1").to_html()

    assert "STROBE-MR" in page and "<b>disease" not in page


def test_a_rewritten_file_never_serves_the_old_answer(directory):
    path = directory / "outcomes_gout.tsv"
    assert targetcard.run_screen(directory, "gout").direction[0] == "activate"
    status = path.stat()
    path.write_text(path.read_text().replace("\tA\tG\t", "\tG\tA\t").replace("\teaf\t", "\txyz\t"))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))

    assert targetcard.run_screen(directory, "gout").direction[0] == "inhibit"


def test_a_screen_in_worker_processes_gives_the_same_rows(directory, tmp_path, monkeypatch):
    expected = targetcard.run_screen(directory, "all")
    monkeypatch.setattr("evidence.two_sample.screen.MIN_PARALLEL_PAIRS", 0)

    pd.testing.assert_frame_equal(targetcard.run_screen(directory, "all", home=tmp_path / "other"), expected)
