"""The weighted median assumes independent instruments."""

import numpy as np
import pytest

from bot.service.context import ServiceContext
from bot.service.registry import World
from evidence.one_sample.store import Analysis
from evidence.one_sample.tools.estimates import run_sensitivity_analyses
from evidence.one_sample.tools.exposure_data import ExposureData
from tests.support.simulation import Simulation

INDEPENDENT, LINKED = 0, 1
PQTL_EFFECTS = {0: 0.4, 2: 0.6, 4: 0.4}
"""By variant offset in the LD block."""
EFFECT = 0.3


@pytest.fixture(scope="module")
def analysis(tmp_path_factory) -> Analysis:
    cohort = Simulation(seed=3, sample_count=4000, protein_count=4)
    # Tag variants that correlate with both neighbours keep the independent signals in one LD block.
    calls = cohort.rng.permuted(cohort.calls[INDEPENDENT], axis=1, out=cohort.calls[INDEPENDENT])
    for tag in (1, 3):
        calls[tag] = np.where(cohort.draw_noise() > 0, calls[tag - 1], calls[tag + 1])
    for protein in (INDEPENDENT, LINKED):
        level = cohort.draw_noise()
        for offset, beta in PQTL_EFFECTS.items():
            level += beta * cohort.get_dosage(protein, offset)
        cohort.proteins[protein] = level / level.std()
        cohort.outcome += EFFECT * cohort.proteins[protein]
    directory = tmp_path_factory.mktemp("signals")
    return ServiceContext(directory / "home").open_analysis(
        World(name="signals", release=cohort.write_dataset(directory / "data"))
    )


def test_weighted_median_of_independent_signals_estimates_the_effect(analysis):
    result = run_sensitivity_analyses(
        ExposureData(analysis, "protein", Simulation.get_protein_name(INDEPENDENT))
    )

    assert result.variants == 3
    assert result.weighted_median.beta == pytest.approx(EFFECT, abs=0.1)


def test_weighted_median_is_omitted_for_signals_in_ld(analysis):
    result = run_sensitivity_analyses(ExposureData(analysis, "protein", Simulation.get_protein_name(LINKED)))

    assert (result.variants, result.weighted_median) == (3, None)
    assert result.egger is not None
