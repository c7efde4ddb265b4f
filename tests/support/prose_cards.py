"""Cards of every design and verdict, with stable keys, for measuring the prose check."""

import os
import tempfile
from functools import cache
from pathlib import Path
from unittest.mock import patch

from bot.service.backends.base import ALL_OUTCOMES
from ledger.models import RunRecord
from targetcard import make_card
from tests.support import collection
from tests.support.runs import RESULTS_BY_KIND, make_record
from tests.support.sources_server import SourcesServer

DISEASE = "synthetic artery disease"
PUBLIC_PAIRS = {
    "driver": ("SYNA1", DISEASE),
    "activate": ("SYNA2", DISEASE),
    "no_support": ("SYNA3", DISEASE),
    "distinct_variants": ("SYNH1", DISEASE),
    "no_estimate": ("SYNB1", DISEASE),
    "no_instrument": ("SYNC1", DISEASE),
    "metabolite": ("synthurate", DISEASE),
}


def _build_collections():
    """Return each card's exposures and outcomes. The first exposure is the card's."""
    simulate_locus, simulate_disease = collection.simulate_locus, collection.simulate_disease
    protein = (simulate_locus({60: 0.5}, seed=1), {"citation": "Plasma pQTL Consortium"})
    cad = {"label": "coronary artery disease", "cases": collection.CASE_COUNT}
    egfr = {"label": "eGFR", "kind": "number", "unit": "SD", "higher_is_worse": False}
    ldl, cad_at_ldl = collection.simulate_instruments(0.5)
    marker, trait = collection.simulate_instruments(1.2, count=20, outcome_sd=1.0)
    biobank = {"cohorts": ["UK Biobank"]}

    def make_cad(effects, settings=None, **options):
        return {"cad": (simulate_disease(effects, **options), cad | (settings or {}))}

    return {
        "driver": ({"GENE1": protein}, make_cad({60: 0.1})),
        "activate": ({"GENE1": (protein[0], biobank)}, make_cad({60: -0.1}, biobank)),
        "continuous": ({"GENE1": protein}, {"egfr": (simulate_locus({60: -0.1}, seed=2), egfr)}),
        "biomarker": ({"LDL": (ldl, {"kind": "biomarker"})}, {"cad": (cad_at_ldl, cad)}),
        "unresolved": ({"GENE1": protein, "GENE2": simulate_locus({60: 0.4}, seed=7)}, make_cad({60: 0.1})),
        "pleiotropy": (
            {"GENE1": simulate_locus({60: 0.1}, seed=1), "GENE2": simulate_locus({72: 0.5}, seed=7)},
            make_cad({72: 0.2}),
        ),
        "reverse_causation": (
            {"CRP": (marker, {"kind": "biomarker"})},
            {"bmi": (trait, {"label": "body mass index", "kind": "number", "higher_is_worse": True})},
        ),
        "no_support": ({"GENE1": protein}, make_cad({})),
        "distinct_variants": ({"GENE1": protein}, make_cad({70: 0.15})),
        "underpowered": ({"GENE1": protein}, {"gout": simulate_disease({}, n=500)}),
        "scan": (
            {"GENE1": protein},
            make_cad({60: 0.1})
            | {"gout": simulate_disease({60: -0.1}, seed=6), "asthma": simulate_disease({}, seed=8)},
        ),
    }


def list_card_keys() -> list[str]:
    names = {"collection": _build_collections(), "public": PUBLIC_PAIRS}
    return [*RESULTS_BY_KIND, *(f"{design}/{name}" for design in names for name in names[design])]


@cache
def build_record(key: str) -> RunRecord:
    """A key without a prefix is a kind of cohort card in `tests.support.runs`."""
    design, _, name = key.rpartition("/")
    if not design:
        return make_record(key)
    if design == "public":
        with (
            tempfile.TemporaryDirectory() as home,
            SourcesServer() as server,
            patch.dict(
                os.environ, TARGETCARD_SOURCES_URL=server.url, OPENGWAS_JWT="", SEMANTIC_SCHOLAR_API_KEY=""
            ),
        ):
            return make_card("public", *PUBLIC_PAIRS[name], home=Path(home)).record
    exposures, outcomes = _build_collections()[name]
    with tempfile.TemporaryDirectory() as temporary:
        directory = collection.write_collection(Path(temporary) / "studies", exposures, outcomes)
        outcome = ALL_OUTCOMES if len(outcomes) > 1 else None
        return make_card(directory, next(iter(exposures)), outcome, home=Path(temporary) / "home").record
