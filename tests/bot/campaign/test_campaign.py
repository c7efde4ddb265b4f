import json

import pytest
from click.testing import CliRunner

from bot.cli.main import main
from bot.service.accounts import get_team_account, load_statement
from bot.service.campaign.purchase_loop import CampaignBudget
from bot.service.campaign.runner import plan_campaign, run_campaign
from bot.service.card_runs import load_card
from tests.support.script_lab import ScriptLab
from worlds.lab.account import read_audit_log


def read_submission(directory):
    return json.loads((directory / "submission.json").read_text())


def score_submission(directory):
    return json.loads(CliRunner().invoke(main, ["score", "dcm-01", str(directory), "--json"]).stdout)


def test_zero_budget_abstains_on_the_pair_and_every_claim_cites_a_card(context, world, answer_key, tmp_path):
    run_campaign(context, world, budget=0, output_directory=tmp_path)

    submission, [pair] = read_submission(tmp_path), answer_key.pairs
    assert {item["molecule"] for item in submission["drivers"]} == set(answer_key.drivers) - {pair.causal}
    assert [set(item["molecules"]) for item in submission["abstentions"]] == [pair.members]
    for claim in submission["drivers"]:
        card = load_card(context, claim["evidence"].split()[1].rstrip(":"))
        assert (card.molecule, card.classification.verdict) == (claim["molecule"], "driver")
    assert score_submission(tmp_path)["phenotype_construction"] == 10
    assert len((tmp_path / "phenotype.csv").read_text().splitlines()) == 1 + answer_key.settings.people
    assert "SUBJ_" not in (tmp_path / "report.html").read_text()


def test_budget_resolves_the_pair_and_rerun_places_no_order(context, world, tmp_path):
    first = run_campaign(context, world, budget=450_000, output_directory=tmp_path)
    account_directory = context.registry.get_account_directory(read_submission(tmp_path)["account"])
    audit_log = read_audit_log(account_directory)

    assert score_submission(tmp_path)["causal_confidence"] == 25
    assert (
        run_campaign(context, world, budget=450_000, output_directory=tmp_path).purchases == first.purchases
    )
    assert read_audit_log(account_directory) == audit_log
    assert load_statement(context, get_team_account(context, world)).spent == 0


def test_resume_after_crash_repeats_no_order(context, world, tmp_path, monkeypatch):
    list_candidates = CampaignBudget.list_candidates

    def crash_after_one_order(funds, ranked):
        if funds.list_orders():
            raise KeyboardInterrupt
        return list_candidates(funds, ranked)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(CampaignBudget, "list_candidates", crash_after_one_order)
        run_campaign(context, world, budget=450_000, output_directory=tmp_path)
    result = run_campaign(context, world, budget=450_000, output_directory=tmp_path)

    assert len(
        read_audit_log(context.registry.get_account_directory(read_submission(tmp_path)["account"]))
    ) == len(result.purchases)
    assert len({line.split(" (order")[0] for line in result.purchases}) == len(result.purchases)


def test_dry_run_ranks_the_pair_first_and_places_no_order(context, world, answer_key, tmp_path):
    lab = ScriptLab(tmp_path / "lab")
    plan = plan_campaign(context, world, budget=2_000_000, lab=lab.command)
    assert (plan[0].affected_proteins, plan[0].kind) == (answer_key.pairs[0].members, "cell_perturbation")
    assert sum(order.price for order in plan) <= 2_000_000
    assert lab.charges == []


@pytest.mark.parametrize(("mode", "charges"), [("refuse", []), ("crash", [150_000]), ("free_junk", [])])
def test_failing_lab_charges_at_most_one_order(context, world, tmp_path, mode, charges):
    lab = ScriptLab(tmp_path / "lab")
    lab.set_mode(mode)
    for _ in range(2):
        run_campaign(context, world, budget=2_000_000, output_directory=tmp_path / "out", lab=lab.command)
    assert lab.charges == charges
    assert len(read_submission(tmp_path / "out")["abstentions"]) == 1


def test_output_inside_the_cohort_directory_is_rejected(world):
    result = CliRunner().invoke(
        main, ["campaign", "dcm-01", "--budget", "0", "--out", str(world.release / "x")]
    )
    assert "never written to" in result.stderr
    assert not (world.release / "x").exists()
