"""Published summary statistics with known answers. The estimates are those of the data's reference values."""

import pytest
import tomli_w
from pytest import approx

from bot.service.registration import add_collection
from tests.support.collection import get_json
from tests.support.external_data import DATA_DIRECTORY, requires_external_data
from tests.support.slack_bot import BotHarness
from tests.support.slack_server import SlackServer

pytestmark = requires_external_data

MUSCLE, DO_2013, LDL_CAD = (
    "hmgcr/eqtl_fusion_muscle.tsv.gz",
    "instruments/lipids_chd_do2013.tsv.gz",
    "instruments/ldl_cad_2022.tsv.gz",
)
DECODE, URATE, CRP = (
    "pcsk9/instruments_pqtl_ldl_cad.tsv.gz",
    "instruments/urate_gout.tsv.gz",
    "instruments/crp_cad.tsv.gz",
)


def make_study(name, kind, file, **settings):
    return {"name": name, "kind": kind, "file": file} | settings


CAD = make_study("cad", "binary", "pcsk9/cad.tsv.gz")
LDL = make_study("ldl", "number", "hmgcr/ldl_ukb.vcf.gz", higher_is_worse=True)
MUSCLE_GENES = [
    make_study(name, "expression", MUSCLE, trait=trait)
    for name, trait in {
        "HMGCR": "ENSG00000113161",
        "CERT1": "ENSG00000113163",
        "POC5": "ENSG00000152359",
    }.items()
]
SOST = make_study("SOST", "protein", "sost/pqtl_ukbppp.tsv.gz")
SOST_LD = {"ld": {"file": "sost/ld_1000g_eur.tsv.gz", "variants": "sost/ld_variants.tsv.gz"}}
BMD = make_study("bmd", "number", "sost/outcomes.tsv.gz", trait="GCST006979", higher_is_worse=False)
GPNMB = make_study("GPNMB", "protein", "gpnmb/pqtl_ukbppp.regenie.gz")
GPNMB_LD = {"ld": {"file": "gpnmb/ld.csv.gz", "variants": "gpnmb/ld_variants.csv.gz"}}
PARKINSON = make_study("parkinson", "binary", "gpnmb/parkinson_ieu-b-7.vcf.gz")
DECODE_LD = {"file": "pcsk9/instruments_ld.txt.gz", "variants": "pcsk9/instruments_ld.bim.gz"}

# The first exposure is the one asked about: (exposures, outcome, verdict, direction, beta, SE, PP.H4).
CASES = {
    "pcsk9": (
        [make_study("PCSK9", "protein", "pcsk9/pqtl.tsv.gz")],
        CAD,
        "driver",
        "inhibit",
        0.2086,
        0.0214,
        1.0,
    ),
    "pcsk9_correlated": (
        [make_study("PCSK9", "protein", DECODE, trait="pqtl", ld=DECODE_LD)],
        make_study("cad", "binary", DECODE, trait="cad"),
        *("driver", "inhibit", 0.2349, 0.0242, None),
    ),
    "pcsk9_liver": (
        [make_study("PCSK9", "expression", "pcsk9/eqtl_gtex_liver.tsv.gz")],
        CAD,
        "insufficient",
        None,
        None,
        None,
        0.049,
    ),
    "pcsk9_mislabelled": (
        [make_study("PCSK9", "protein", "pcsk9/pqtl_mislabelled_alleles.tsv.gz")],
        CAD,
        "insufficient",
        None,
        None,
        None,
        None,
    ),
    "hmgcr": (MUSCLE_GENES, LDL, "driver", "inhibit", 1.2051, 0.0316, 0.976),
    "cert1": (MUSCLE_GENES[1::-1], LDL, "decoy", None, 0.2334, 0.0190, 0.0),
    "poc5_alone": (MUSCLE_GENES[2:], LDL, "insufficient", None, 0.3140, 0.0205, 0.0),
    "sost": ([SOST], BMD, "insufficient", None, -0.5100, 0.0315, 0.673),
    "sost_with_ld": ([SOST | SOST_LD], BMD, "driver", "inhibit", None, None, 0.673),
    "gpnmb": ([GPNMB], PARKINSON, "insufficient", None, -0.0672, 0.0483, 0.0),
    "gpnmb_with_ld": ([GPNMB | GPNMB_LD], PARKINSON, "insufficient", None, None, None, 0.0),
    "urate": (
        [make_study("urate", "metabolite", URATE)],
        make_study("gout", "binary", URATE),
        "driver",
        "inhibit",
        0.9641,
        0.1335,
        None,
    ),
    "ldl": (
        [make_study("LDL", "biomarker", LDL_CAD, trait="ldl")],
        make_study("cad", "binary", LDL_CAD, trait="cad"),
        *("driver", "inhibit", 0.4624, 0.0306, None),
    ),
    "hdl": (
        [make_study("HDL", "biomarker", DO_2013, trait="hdlc")],
        make_study("chd", "binary", DO_2013, trait="chd"),
        *("insufficient", None, None, None, None),
    ),
    "crp": (
        [make_study("CRP", "biomarker", CRP)],
        make_study("cad", "binary", CRP),
        "no_support",
        None,
        None,
        None,
        None,
    ),
}


def write_config(directory, exposures, outcome):
    directory.mkdir()
    settings = {"directory": str(DATA_DIRECTORY / "real-data"), "exposures": exposures, "outcomes": [outcome]}
    (directory / "studies.toml").write_text(tomli_w.dumps(settings))
    return directory


@pytest.mark.parametrize(
    ("exposures", "outcome", "verdict", "direction", "beta", "se", "h4"), CASES.values(), ids=CASES
)
def test_command_line(tmp_path, exposures, outcome, verdict, direction, beta, se, h4):
    card = get_json("card", write_config(tmp_path / "studies", exposures, outcome), exposures[0]["name"])

    assert (card["verdict"], card["direction"]) == (verdict, direction)
    if beta is not None:
        estimate = (
            card["sensitivity"]["lead_wald_ratio"] if card["mr"]["method"] == "wald_ratio" else card["mr"]
        )
        assert (estimate["beta"], estimate["se"]) == approx((beta, se), abs=1e-4)
    assert (card["coloc"] and card["coloc"]["h4"]) == (h4 if h4 is None else approx(h4, abs=0.002))


def test_slack(tmp_path, monkeypatch):
    headlines = {
        "driver": "LIKELY CAUSAL",
        "decoy": "LIKELY NOT CAUSAL",
        "insufficient": "INCONCLUSIVE",
        "no_support": "NO EVIDENCE",
    }
    with SlackServer() as slack:
        for name, value in slack.environment.items():
            monkeypatch.setenv(name, value)
        bot = BotHarness(slack, tmp_path / "home", tmp_path / "home").start()
        try:
            for index, (exposures, outcome, verdict, *_) in enumerate(CASES.values()):
                world = f"studies-{index}"
                add_collection(
                    bot.context.registry, world, write_config(tmp_path / world, exposures, outcome), ()
                )
                reply = bot.mention_and_wait(f"{world} does {exposures[0]['name']} cause {outcome['name']}?")
                assert (reply.verdict or reply.text).startswith(headlines[verdict])
        finally:
            bot.stop()
    assert slack.rejected == []
