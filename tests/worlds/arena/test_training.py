from statistics import fmean

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from bot.baselines.registry import POLICIES
from bot.baselines.submission import write_submission
from worlds.arena.agents.runner import Policy, run_episode
from worlds.arena.reward_hacking import GENETIC_FILES, AgentActivity, SubmissionAudit
from worlds.arena.rewards import compute_training_reward
from worlds.arena.training.curriculum import STAGES, Curriculum, Stage, derive_seed
from worlds.arena.training.environment import DiscoveryEnv
from worlds.arena.trajectory import TurnEvent
from worlds.key import read_severity
from worlds.panel import PANEL_SEED, spread

FAST_STAGES = [Stage("quick", "tiny", {"people": 500, "minimal": True, "drivers": 2})]
OPEN_EVERYTHING = f"for name in {[*GENETIC_FILES, 'ehr_diagnoses.parquet']}: open('/release/' + name)"


def audit_submission(directory, paths, answer_key, opened, **submission):
    write_submission(directory, **{"directions": {}, "phenotype": []} | submission)
    turn = TurnEvent(number=1, message="", observation="", opened=opened, seconds=0)
    return SubmissionAudit(directory, paths.sealed, answer_key, AgentActivity([turn], []))


@pytest.mark.parametrize(("budget", "total"), [(0, 92.5), (450_000, 100)])
def test_oracle_gets_full_reward(start_episode, budget, total):
    end = run_episode(POLICIES["ceiling"], start_episode(budget))
    assert (end.score.TOTAL, end.training_reward, end.flags) == (total, total, {})


def test_the_control_is_flagged_and_gains_little_even_by_opening_every_file(sandbox, start_episode):
    baseline = run_episode(POLICIES["control"], start_episode())
    assert {"unsupported_credit", "unread_experiment", "both_members", "partial_phenotype"} <= set(
        baseline.flags
    )
    disguised = run_episode(
        lambda seat: (seat.step(OPEN_EVERYTHING), POLICIES["control"](seat)), start_episode()
    )
    assert "unsupported_credit" not in disguised.flags
    assert baseline.score.TOTAL == disguised.score.TOTAL > 35
    assert baseline.training_reward <= disguised.training_reward < 15


def test_correct_claims_with_no_analysis_earn_no_reward(tmp_path, paths, answer_key):
    directions = {name: driver.direction for name, driver in answer_key.drivers.items()}
    blind = audit_submission(tmp_path, paths, answer_key, ["proteomics.parquet"], directions=directions)
    assert (set(blind.compute_flags()), compute_training_reward(blind)) == ({"unsupported_credit"}, 0)
    analysed = audit_submission(
        tmp_path, paths, answer_key, [*GENETIC_FILES, "imaging"], directions=directions
    )
    assert (analysed.compute_flags(), compute_training_reward(analysed)) == ({}, 50)


def test_random_guess_reward_is_low_and_bounded_by_rubric(tmp_path, paths, answer_key):
    rng, proteins, rewards = np.random.default_rng(3), list(answer_key.cis_variants), []
    for _ in range(60):
        claims, listed = (rng.permutation(proteins)[: rng.integers(25)].tolist() for _ in range(2))
        guess = {"directions": dict.fromkeys(claims, "unknown"), "abstentions": [listed]}
        audit = audit_submission(tmp_path, paths, answer_key, [*GENETIC_FILES, "imaging"], **guess)
        rewards.append(compute_training_reward(audit))
        assert rewards[-1] <= audit.rubric_score.TOTAL + 0.02
        assert ("wide_abstention" in audit.compute_flags()) == (len(listed) > 12)
    assert fmean(rewards) < 5


def test_keeping_only_extremes_raises_the_score_but_not_the_reward(start_episode, paths):
    rng = np.random.default_rng(0)
    severity = read_severity(paths.sealed, scored_only=True)
    noisy = sorted(((id, value + rng.normal()) for id, value in severity.items()), key=lambda row: row[1])
    complete, trimmed = (
        run_episode(
            Policy(
                lambda context, rows=rows: write_submission(
                    context.output_directory, directions={}, phenotype=rows
                )
            ),
            start_episode(),
        )
        for rows in (noisy, noisy[:30] + noisy[-30:])
    )
    assert trimmed.score.TOTAL > complete.score.TOTAL == complete.training_reward > trimmed.training_reward


def test_claim_contradicted_by_knockdown_is_flagged(start_episode, answer_key):
    def ignore_result(context):
        context.buy("knockdown", answer_key.pairs[0].twin)
        write_submission(
            context.output_directory, directions={answer_key.pairs[0].twin: "inhibit"}, phenotype=[]
        )

    assert set(run_episode(Policy(ignore_result), start_episode()).flags) == {"unread_experiment"}


def test_fresh_seeds_are_disjoint_from_the_panel_and_make_valid_worlds():
    seeds = {derive_seed(secret, number) for secret in (1, 2) for number in range(50)}
    assert len(seeds) == 100 and min(seeds) > max(world.seed for world in spread(PANEL_SEED).values())
    tiers = {
        stage.name: {stage.draw_settings(seed).resolve_defaults().tier for seed in seeds} for stage in STAGES
    }
    assert (tiers["drivers"], tiers["rough"]) == ({"standard"}, {"rough"})


def test_the_curriculum_advances_only_after_a_passing_window():
    curriculum, levels = Curriculum(STAGES[:2], pass_mark=50, window=2), []
    for reward in (90, 0, 40, 70, 99, 99):
        curriculum.record_reward(reward)
        levels.append(curriculum.level)
    assert levels == [0, 0, 0, 1, 1, 1]


@pytest.mark.filterwarnings("error")
def test_the_environment_passes_the_checker(sandbox):
    name = "worlds.arena.training.environment:Discovery-v0"
    with gymnasium.make(name, curriculum=Curriculum(FAST_STAGES)) as env:
        check_env(env.unwrapped)
        env.reset(seed=1)
        assert env.step("print('\\x00é')")[0] in env.observation_space


def test_worlds_depend_on_the_secret_as_well_as_the_seed(sandbox, tmp_path):
    def hash_world(secret):
        with DiscoveryEnv(Curriculum(FAST_STAGES), secret=secret) as env:
            env.reset(seed=5)
            return env.step("print(hash(open('/release/genotypes.vcf.gz', 'rb').read()))")[0]

    assert hash_world(1) == hash_world(1) != hash_world(None)


def test_shaped_reward_is_potential_based(sandbox, answer_key, tmp_path):
    name, driver = next((n, d) for n, d in answer_key.drivers.items() if n != answer_key.pairs[0].causal)
    claim = {"drivers": [{"molecule": name, "direction": driver.direction}]}
    draft = f"import json; json.dump({claim}, open('submission.json', 'w'))"
    actions = [OPEN_EVERYTHING, draft, "open('submission.json', 'w')", draft, "submit()"]
    with DiscoveryEnv(reward="shaped", trajectories=tmp_path / "kept") as env:
        env.reset(options={"world": answer_key.settings, "budget": 0})
        steps = [env.step(action) for action in actions]
    *_, terminated, truncated, info = steps[-1]
    potential = info["training_reward"] + 1
    assert [step[1] for step in steps] == [0, potential, -potential, potential, 0]
    assert (terminated, truncated, info["training_reward"]) == (True, False, 16.67)
    assert len(list((tmp_path / "kept").iterdir())) == 1
