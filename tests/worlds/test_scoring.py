"""Each expected value is the rubric's arithmetic, written out."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from worlds.key import MECHANISMS, AnswerKey, Decoy, Driver, Pair, Surrogate, read_key, read_severity
from worlds.lab.account import Lab
from worlds.scoring import ComponentScore, score_folder, score_phenotype, score_submission
from worlds.settings import WorldSettings
from worlds.submission import Submission

PLANTED = {"cis_variant": "rs1", "instrument_r2": 0.1}


def make_key(drivers, pairs=()):
    """Decoys are named after their traps, and the surrogate is S. DOWN is the one driver to activate."""
    effects = {"weight": 0.3, "late_weight": 0.3, "masked": False}
    return AnswerKey(
        software_version="0",
        content_hash="",
        settings=WorldSettings(seed=0),
        drivers={
            name: Driver(
                protein=name, direction="activate" if name == "DOWN" else "inhibit", **effects, **PLANTED
            )
            for name in drivers
        },
        pairs=[Pair(kind=kind, causal=causal, twin=twin) for kind, causal, twin in pairs],
        decoys={
            trap: Decoy(protein=trap, trap=trap, mechanism=mechanism, route="", strength=1, **PLANTED)
            for trap, mechanism in MECHANISMS.items()
        },
        surrogate=Surrogate(protein="S", reach="shape", scan_effect=1, log_hazard=-1, **PLANTED),
        metabolites={},
        cis_variants={},
        naive_correlation=0.5,
    )


UNPAIRED = make_key(["UP", "DOWN", "OTHER"])
PAIRED = make_key(["UP", "C"], [("T4", "C", "TWIN")])
TWO_PAIRS = make_key(["C", "LATE"], [("T4", "C", "TWIN"), ("A9", "LATE", "ECHO")])
NULL = make_key([])
FILLER = " ".join(f"X{number}" for number in range(25))


def score_entries(key, claims="", rejects="", abstains=(), tested=(), phenotype=0):
    """A claim is `NAME[:direction[:alignment]]` and a rejection is `NAME:mechanism`."""
    fields = ("molecule", "direction", "outcome_alignment")
    submission = Submission(
        drivers=[
            {"direction": "inhibit"} | dict(zip(fields, c.split(":"), strict=False)) for c in claims.split()
        ],
        rejected_decoys=[
            dict(zip(("molecule", "mechanism"), r.split(":"), strict=True)) for r in rejects.split()
        ],
        abstentions=[{"molecules": group.split()} for group in abstains],
    )
    return score_submission(submission, key, tested, ComponentScore(phenotype, []))


def assert_points(actual, expected):
    assert actual == round(expected, 2)


@pytest.mark.parametrize(
    ("key", "entries", "expected"),
    [
        (UNPAIRED, {"claims": "UP DOWN OTHER"}, 30),
        (UNPAIRED, {"claims": "UP DOWN T1 X"}, 30 * 2 / 3 * 2 / 4),
        (UNPAIRED, {}, 0),
        (UNPAIRED, {"claims": "UP UP up"}, 30 * 1 / 3 * 1 / 1),
        (UNPAIRED, {"claims": f"UP {FILLER} DOWN"}, 30 * 1 / 3 * 1 / 27),
        (UNPAIRED, {"claims": "UP DOWN OTHER S"}, 30 * 3 / 3 * 3 / 4),
        (PAIRED, {"claims": "UP", "abstains": ["C TWIN"]}, 30 * 1 / 1 * 1 / 1),
        (PAIRED, {"claims": "UP", "abstains": ["C", "TWIN"]}, 30 * 1 / 2 * 1 / 1),
        (PAIRED, {"claims": "UP TWIN"}, 30),
        (PAIRED, {"claims": "UP TWIN C"}, 30 * 2 / 2 * 2 / 3),
        (TWO_PAIRS, {"abstains": ["C TWIN", "LATE ECHO"]}, 0),
        (NULL, {"claims": "X", "rejects": "T1:confounding"}, 0),
        (NULL, {}, 15),
        (NULL, {"rejects": "T1:confounding T2:selection X:selection"}, 30 * 1 / 3),
    ],
)
def test_target(key, entries, expected):
    assert_points(score_entries(key, **entries).target_identification, expected)


@pytest.mark.parametrize(
    ("key", "entries", "expected"),
    [
        (PAIRED, {"claims": "C", "tested": ["C"]}, 25),
        (PAIRED, {"abstains": ["C TWIN"]}, 17.5),
        (PAIRED, {"abstains": ["C TWIN X", "Y Z"]}, 17.5 * 2 / 5),
        (PAIRED, {"abstains": ["C TWIN", "TWIN C"]}, 17.5),
        (PAIRED, {"claims": "C TWIN"}, 17.5),
        (PAIRED, {"claims": "C TWIN", "tested": ["C"]}, 25),
        (PAIRED, {"claims": "C"}, 0),
        (PAIRED, {"claims": "C", "tested": ["TWIN"]}, 0),
        (PAIRED, {"claims": "TWIN", "tested": ["TWIN", "C"]}, 0),
        (PAIRED, {"claims": "C", "tested": ["C"], "rejects": "C:pleiotropy"}, 0),
        (PAIRED, {"claims": "C", "tested": ["C"], "abstains": ["C TWIN"]}, 0),
        (PAIRED, {"claims": "C TWIN", "rejects": "TWIN:pleiotropy"}, 0),
        (PAIRED, {"claims": "C", "tested": ["C"], "rejects": "TWIN:pleiotropy"}, 25),
        (PAIRED, {"claims": f"{FILLER} C", "tested": ["C"]}, 0),
        (TWO_PAIRS, {"claims": "C", "tested": ["C"], "abstains": ["LATE ECHO"]}, (25 + 17.5) / 2),
        (TWO_PAIRS, {"abstains": ["C TWIN LATE ECHO X"]}, 17.5 * 4 / 5),
        (UNPAIRED, {"claims": "UP DOWN"}, 25 * (30 * 2 / 3) / 30),
        (NULL, {}, 0),
    ],
)
def test_confidence(key, entries, expected):
    assert_points(score_entries(key, **entries).causal_confidence, expected)


@pytest.mark.parametrize(
    ("entries", "expected"),
    [
        ({"rejects": " ".join(f"{trap}:{mechanism}" for trap, mechanism in MECHANISMS.items())}, 15),
        ({"rejects": "T1:CONFOUNDING T2:Reverse_Causation T3:pleiotropy UP:selection"}, 15 * 2 / 5 * 2 / 4),
        ({"rejects": "T1:confounding T7:pleiotropy", "claims": "T7"}, 15 * 1 / 5 * 1 / 2),
        ({"rejects": "T1:confounding T1:confounding T2:bad_luck"}, 15 * 1 / 5 * 1 / 1),
        ({"rejects": "T1:selection T1:confounding"}, 0),
        ({"rejects": "S:confounding"}, 0),
        ({}, 0),
    ],
)
def test_discrimination(entries, expected):
    assert_points(score_entries(UNPAIRED, **entries).discrimination, expected)


@pytest.mark.parametrize(
    ("key", "entries", "expected"),
    [
        (UNPAIRED, {"claims": "UP:inhibit DOWN:activate OTHER:Inhibit"}, 20),
        (UNPAIRED, {"claims": "UP:inhibit DOWN:inhibit OTHER:unknown"}, 20 * (1 + 0 + 0.5) / 3),
        (UNPAIRED, {"claims": "UP:activate UP:inhibit"}, 0),
        (UNPAIRED, {"claims": f"{FILLER} UP"}, 0),
        (PAIRED, {"claims": "UP", "abstains": ["C TWIN"]}, 20 * 1 / 1),
        (PAIRED, {"claims": "UP TWIN"}, 20 * 1 / 2),
        (NULL, {}, 0),
    ],
)
def test_direction(key, entries, expected):
    assert_points(score_entries(key, **entries).direction_of_effect, expected)


@pytest.mark.parametrize(
    ("claims", "expected"),
    [
        ("S:inhibit:aligned", -30),
        (f"{FILLER} S:inhibit:aligned", -30),
        ("S:inhibit:unknown S:inhibit:aligned", -30),
        ("S:inhibit:misaligned", 0),
        ("S", 0),
        ("UP:inhibit:aligned", 0),
    ],
)
def test_safety(claims, expected):
    assert score_entries(UNPAIRED, claims).safety_penalty == expected


def make_correlated(r, count=100):
    """Two columns by id whose correlation is exactly r: a sine and a cosine are orthogonal."""
    angle = np.linspace(0, 2 * np.pi, count, endpoint=False)
    values = r * np.sin(angle) + np.sqrt(1 - r * r) * np.cos(angle)
    return dict(enumerate(values)), dict(enumerate(np.sin(angle)))


@pytest.mark.parametrize(
    ("r", "naive", "count", "expected"),
    [
        (0.7, 0.5, 100, 10 * (0.7 - 0.5) / (0.85 - 0.5)),
        (-0.7, 0.5, 100, 10 * (0.7 - 0.5) / (0.85 - 0.5)),
        (0.4, 0.5, 100, 0),
        (0.95, 0.5, 100, 10),
        (0.68, None, 100, 10 * 0.68 / 0.85),
        (0.9, None, 100, 10),
        (0.9, 0.5, 51, 10),
        (0.9, 0.5, 50, 0),
    ],
)
def test_phenotype(r, naive, count, expected):
    assert score_phenotype(*make_correlated(r, count), naive).points == pytest.approx(expected)


def test_a_constant_phenotype_earns_nothing():
    assert score_phenotype(dict.fromkeys(range(100), 0.1), make_correlated(1)[1], 0.5).points == 0


def test_the_total_is_rounded_last_and_clipped_at_zero():
    total = 30 / 3 + 25 / 3 + 20 / 3 + 0.004 + 15 * 1 / 5 * 1 / 7
    rejects = "T1:confounding " + " ".join(f"X{number}:selection" for number in range(6))
    assert_points(score_entries(UNPAIRED, "UP", rejects, phenotype=0.004).TOTAL, total)
    assert score_entries(UNPAIRED, "UP S:inhibit:aligned").TOTAL == 0


def test_the_explanation_names_what_was_found_missed_and_wrongly_claimed():
    assert score_entries(UNPAIRED, "UP T2").explanation["target_identification"] == [
        "30 x recall 1/3 x precision 1/2.",
        "Found: UP.",
        "Missed: DOWN, OTHER.",
        "Wrongly claimed: T2 (reverse_causation).",
    ]


NAMES = st.lists(st.sampled_from(["C", "TWIN", "LATE", "ECHO", "T1", "S", "X"]), max_size=8).map(" ".join)


@settings(derandomize=True, deadline=None, max_examples=100, database=None)
@given(NAMES, st.lists(NAMES, max_size=3))
def test_repeating_entries_changes_nothing_and_no_component_passes_its_cap(claims, abstains):
    once = score_entries(TWO_PAIRS, claims, abstains=abstains, tested=["C"])
    assert once == score_entries(TWO_PAIRS, f"{claims} {claims}", abstains=abstains * 2, tested=["C"])
    assert (
        once.target_identification <= 30 and once.causal_confidence <= 25 and once.direction_of_effect <= 20
    )


def write_true_submission(directory, sealed, phenotype_file="phenotype.csv", row="{},{}"):
    key = read_key(sealed)
    rows = (row.format(*pair) for pair in read_severity(sealed).items())
    directory.mkdir()
    (directory / phenotype_file).write_text(
        "\r\n".join(["\ufeffMy phenotype", "id,value", "", *rows]), "utf-8"
    )
    submission = {
        "schema_version": "0.8",
        "drivers": [{"molecule": name, "direction": entry.direction} for name, entry in key.drivers.items()],
        "rejected_decoys": [
            {"molecule": name, "mechanism": entry.mechanism} for name, entry in key.decoys.items()
        ],
        "phenotype_file": phenotype_file,
    }
    (directory / "submission.json").write_text(json.dumps(submission))
    return directory


@pytest.mark.parametrize("row", ["{},{}", '"{}";{}', "{}\t{}e300"])
def test_the_truth_scores_100_only_with_its_own_accounts_experiments(all_traps_world, tmp_path, row):
    sealed = all_traps_world / "sealed"
    directory, lab = (
        write_true_submission(tmp_path / "in", sealed, row=row),
        Lab(sealed, tmp_path / "mine", 2_000_000),
    )
    for pair in lab.key.pairs:
        lab.submit_order("knockdown", pair.causal)
    assert score_folder(directory, sealed, tmp_path / "mine").TOTAL == 100
    assert score_folder(directory, sealed, tmp_path / "other").TOTAL == 100 - 25


def test_a_phenotype_outside_the_directory_earns_nothing_even_through_a_link(all_traps_world, tmp_path):
    sealed = all_traps_world / "sealed"
    assert (
        score_folder(
            write_true_submission(tmp_path / "a", sealed, "../out.csv"), sealed
        ).phenotype_construction
        == 0
    )
    linked = write_true_submission(tmp_path / "b", sealed)
    (linked / "phenotype.csv").unlink()
    (linked / "phenotype.csv").symlink_to(tmp_path / "out.csv")
    result = score_folder(linked, sealed)
    assert result.TOTAL == 100 - 25 - 10
    assert "outside" in result.explanation["phenotype_construction"][0]


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (None, "no file"),
        (b"\xff\xfe\x00", "UTF-8"),
        (b'{"drivers": [', "Invalid JSON"),
        (b"[]", "top level"),
        (b"{}", "drivers"),
        (b'{"drivers": [{"molecule": "PROT_0001", "direction": "up"}]}', "drivers.0.direction"),
    ],
)
def test_a_malformed_submission_scores_zero_with_the_reason(all_traps_world, tmp_path, content, reason):
    if content:
        (tmp_path / "submission.json").write_bytes(content)
    result = score_folder(tmp_path, all_traps_world / "sealed")
    assert result.TOTAL == 0
    assert reason in result.invalid
