"""Registers test cohorts through the same function as `targetcard world add`."""

import tomllib

import pytest
import tomli_w

from bot.service.cohort_card import create_card
from bot.service.context import ServiceContext
from bot.service.registration import add_cohort
from bot.service.screen import run_screen
from cards.render.json import to_dict
from cards.run_results import parse_run_results
from ledger.runs import read_run
from tests.support.cohort import write_cohort, write_table


class RegisteredCohort:
    def __init__(self, context, world):
        self.context, self.world = context, world

    def record_card(self, name, outcome=None):
        return read_run(self.context.ledger, create_card(self.context, self.world, name, outcome=outcome).run)

    def get_card(self, name, outcome=None):
        return to_dict(self.record_card(name, outcome))

    def get_results(self, name, outcome=None):
        return parse_run_results(self.record_card(name, outcome))

    def get_verdicts(self, outcome=None):
        ranked = run_screen(self.context, self.world, outcome=outcome).ranked
        return {target.protein: target.classification for target in ranked}


@pytest.fixture(scope="session")
def register_cohort(tmp_path_factory):
    """`files` gives a table for a section. Other keywords replace a section, or with None remove it."""

    def register_cohort(cohort, genotypes="bed", tables="parquet", files=None, **sections):
        base = tmp_path_factory.mktemp("cohort")
        directory = write_cohort(cohort, base / "data", genotypes, tables)
        for section, table in (files or {}).items():
            sections[section] = {"file": write_table(table, directory / section, tables)}
        path = directory / "cohort.toml"
        settings = tomllib.loads(path.read_text()) | sections
        path.write_text(tomli_w.dumps({key: value for key, value in settings.items() if value is not None}))
        context = ServiceContext(base / "home")
        return RegisteredCohort(
            context, add_cohort(context.registry, "mine", directory, None, 500_000, ())[0]
        )

    return register_cohort
