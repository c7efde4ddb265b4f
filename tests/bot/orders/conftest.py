import pytest

from bot.service.accounts import open_account
from bot.service.context import ServiceContext
from bot.service.orders.purchase import confirm_order, create_order
from bot.service.registry import World
from tests.support.script_lab import ScriptLab


@pytest.fixture
def empty_context(tmp_path):
    """A context with an empty ledger and no cohort."""
    return ServiceContext(tmp_path / "home")


@pytest.fixture
def lab(tmp_path):
    return ScriptLab(tmp_path / "a lab")


@pytest.fixture
def external_world(tmp_path, lab):
    return World(name="dcm-01", release=tmp_path / "release", lab=lab.command, budget=1_000_000)


@pytest.fixture
def account(empty_context, external_world):
    """Its cap is half of what the lab would let it spend."""
    return open_account(empty_context, external_world, "study-1", 1_000_000)


@pytest.fixture
def place_order(empty_context, account):
    def place_order(protein="PROT_0001", kind="knockdown", account=account):
        return confirm_order(
            empty_context, create_order(empty_context, account, protein, kind, "ana").id, "ana"
        )

    return place_order
