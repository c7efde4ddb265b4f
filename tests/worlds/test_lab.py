import json
import subprocess
import sys

import pytest

from worlds.errors import WorldError
from worlds.key import read_key
from worlds.lab.account import Lab, read_audit_log
from worlds.lab.experiments import compute_true_effect, run_experiment
from worlds.model.structural_equations import Equations


@pytest.fixture
def sealed(all_traps_world):
    return all_traps_world / "sealed"


@pytest.fixture
def start_lab(sealed, tmp_path):
    def start_process(*flags):
        host = ["--sealed", sealed, "--account", tmp_path, "--budget", "450000"]
        command = [sys.executable, "-m", "worlds.lab", *host, *flags]
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)

    return start_process


def test_concurrent_orders_never_overdraw_and_a_rejection_is_free(start_lab, tmp_path):
    processes = [start_lab("--kind", "cell_perturbation", "--protein", "PROT_0001") for _ in range(4)]
    outputs = [(*process.communicate(), process.returncode) for process in processes]
    replies = [json.loads(stdout) for stdout, _, status in outputs if status == 0]
    assert sorted(reply["balance"] for reply in replies) == [0, 150_000, 300_000]
    assert set(replies[0]) == {"kind", "protein", "cost", "balance", "delta", "se"}
    assert [(stdout, "the balance is $0" in stderr) for stdout, stderr, status in outputs if status] == [
        ("", True)
    ]
    assert json.loads(start_lab("--balance").communicate()[0]) == {"balance": 0}
    assert len(read_audit_log(tmp_path)) == 3


def test_the_hosts_flags_cannot_be_overridden(start_lab, tmp_path):
    process = start_lab("--budget", "9000000", "--balance")
    assert "only once" in process.communicate()[1]
    assert process.returncode and not list(tmp_path.iterdir())


def test_an_account_keeps_its_opening_budget(sealed, tmp_path):
    assert "se" not in Lab(sealed, tmp_path, 450_000).submit_order("knockdown", "PROT_0001")
    assert Lab(sealed, tmp_path, 2_000_000).get_balance() == 50_000


@pytest.mark.parametrize("order", [("knockdown", "PROT_9999"), ("biopsy", "PROT_0001")])
def test_a_bad_order_costs_nothing(sealed, tmp_path, order):
    lab = Lab(sealed, tmp_path, 450_000)
    with pytest.raises(WorldError, match="has no"):
        lab.submit_order(*order)
    assert (lab.get_balance(), read_audit_log(tmp_path)) == (450_000, [])


def test_noise_differs_on_a_repeat_and_the_same_in_another_account(sealed, tmp_path):
    def measure_proteins(account, *proteins):
        lab = Lab(sealed, tmp_path / account, 450_000)
        return [lab.submit_order("cell_perturbation", protein)["delta"] for protein in proteins]

    first, second = measure_proteins("a", "PROT_0001", "PROT_0001")
    assert first != second
    assert measure_proteins("b", "PROT_0002", "PROT_0001", "PROT_0001")[1:] == [first, second]


def test_the_stated_error_covers_the_true_effect(sealed):
    equations, twin = Equations.load(sealed), read_key(sealed).pairs[0].twin
    results = [run_experiment(equations, 7, twin, "cell_perturbation", repeat) for repeat in range(100)]
    covered = sum(
        abs(result["delta"][name]) < 1.96 * se for result in results for name, se in result["se"].items()
    )
    assert 364 <= covered <= 393  # the 99.9% binomial interval for 400 measurements


def test_only_a_knockdown_shows_a_delayed_driver_and_a_twin_does_nothing(sealed):
    equations, key = Equations.load(sealed), read_key(sealed)
    (pair,) = (pair for pair in key.pairs if pair.kind == "A9")
    assert not any(compute_true_effect(equations, pair.causal, "cell_perturbation").values())
    assert not any(compute_true_effect(equations, pair.twin, "knockdown").values())
    shrinks = compute_true_effect(equations, pair.causal, "knockdown")["cavity_radius"] < 0
    assert shrinks == (key.drivers[pair.causal].direction == "inhibit")


def test_another_worlds_account_and_a_newer_one_are_rejected(sealed, tmp_path):
    Lab(sealed, tmp_path, 0).get_balance()
    with pytest.raises(WorldError, match="another world"):
        read_audit_log(tmp_path, "another hash")
    (tmp_path / "account.json").write_text('{"version": 2}')
    with pytest.raises(WorldError, match="newer"):
        read_audit_log(tmp_path)
