import pytest
from click.testing import CliRunner

from bot.cli.main import main
from bot.service.context import ServiceContext
from bot.service.registration import add_cohort
from tests.support.cohort import make_cohort, write_cohort


@pytest.fixture(scope="session")
def small_cohort():
    return make_cohort(sample_count=600, background_count=20)


@pytest.fixture
def protein(small_cohort):
    return str(small_cohort.proteins.columns[0])


@pytest.fixture
def context(tmp_path):
    return ServiceContext(tmp_path / "home")


@pytest.fixture
def world(context, small_cohort, tmp_path):
    """A registered cohort whose files and index a test may modify."""
    release = write_cohort(small_cohort, tmp_path / "cohort", "bed", "csv")
    return add_cohort(context.registry, "mine", release, None, 0, ())[0]


@pytest.fixture
def run_command():
    return lambda *arguments: CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
