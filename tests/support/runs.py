"""Synthetic ledger records of every kind of card, built without a cohort. The numbers are illustrative."""

import numpy as np

from bot.service.tool_calls import call_tool
from cards.run_results import parse_run_results
from cards.verdict import classify_target
from evidence import results as schema
from evidence.errors import InputError
from ledger.models import Call, RunRecord, RunRow, compute_call_hash
from ledger.runs import write_run

PROTEIN, COLLINEAR_PROTEIN = "PROT_0123", "PROT_0456"

COHORT = schema.Cohort(
    people=54_000,
    variants=8192,
    proteins=2941,
    primary="severity",
    outcomes={
        "severity": schema.OutcomeInfo(label="MRI severity", scale="sd", n=10_800),
        "shape": schema.OutcomeInfo(label="heart shape", scale="sd", n=10_800),
        "tissue": schema.OutcomeInfo(label="heart tissue (T1)", scale="sd", n=10_800),
        "incident": schema.OutcomeInfo(label="later diagnoses", scale="sd", n=54_000),
        "death": schema.OutcomeInfo(label="death", scale="log_hazard", n=54_000, events=1900),
        "measured": schema.OutcomeInfo(label="being imaged", scale="log_odds", n=54_000, events=10_800),
    },
    covariates=["age", "sex", "BMI", "centre", "ancestry"],
    hidden_factors=12,
    scans_failed=112,
    worse_when={"cavity_radius": 0.6, "wall_thickness": -0.3, "ejection_fraction": -0.6},
)


def make_estimate(beta, se, outcome="severity"):
    info = COHORT.outcomes[outcome]
    return schema.Estimate(beta=beta, se=se, n=info.n, outcome=outcome, scale=info.scale)


def make_driver_results(mr=0.31, observational=0.24, adjusted=0.26):
    """The results of a colocalised driver to inhibit, with survival unknown and no experiment."""
    rng = np.random.default_rng(3)
    r2 = np.exp(-np.abs(np.arange(40) - 17) / 5)
    ratios = {"severity": 1, "shape": 0.9, "tissue": 0.8, "incident": 0.4}
    return {
        "question": schema.Question(
            world="dcm-01", synthetic=True, molecule=PROTEIN, kind="protein", outcome="severity"
        ),
        "cohort": COHORT,
        "instrument": schema.Instrument(
            variant="rs123",
            effect_allele="A",
            other_allele="G",
            frequency=0.31,
            f=412.0,
            r2=0.0076,
            effect=schema.Estimate(beta=0.134, se=0.0066, n=53_500, outcome=PROTEIN),
            signals=["rs123"],
        ),
        "confounding": schema.Confounding(
            crude=make_estimate(observational + 0.02, 0.01),
            covariates=make_estimate(observational, 0.01),
            factors=make_estimate(adjusted, 0.011),
            joint=make_estimate(adjusted, 0.01),
        ),
        "outcomes": schema.Outcomes(
            genetic={key: make_estimate(mr * ratio, 0.042, key) for key, ratio in ratios.items()},
            within_genotype={
                key: make_estimate(adjusted * ratio, 0.01, key) for key, ratio in ratios.items()
            },
        ),
        "weighing": schema.ModelComparison(
            axis="overall",
            association_z=adjusted / 0.009,
            genetic_z=mr / 0.038,
            expected_genetic_z=adjusted / 0.038,
            causal=0.994,
            confounded=0.001,
            pleiotropic=0.005,
            none=0.0,
            log10_bayes_factor=11.2,
            prior_causal=0.0015,
        ),
        "sharing": schema.SharedInstrument(moved=[], inseparable=[]),
        "reverse": schema.Reverse(
            genetic_risk=schema.ReverseTest(z=0.4, expected_z=9.1, instruments=7), other_causes=None
        ),
        "selection": schema.Selection(
            measured=make_estimate(-0.01, 0.011, "measured"), genotype_z=0.3, everyone_z=adjusted * 60
        ),
        "consistency": schema.Consistency(
            tissue=schema.EffectRatio(share=0.96, se=0.06), records=schema.EffectRatio(share=1.1, se=0.08)
        ),
        "measurement": schema.Measurement(
            scale_ratio=1.04, level_gap=0.12, stands_out=False, transcript_r=0.41, transcript_variant_z=9.3
        ),
        "survival": schema.Survival(
            adjusted=make_estimate(0.04, 0.1, "death"), genetic=make_estimate(0.1, 0.3, "death"), deaths=1900
        ),
        "colocalisation": schema.Colocalisation(
            h0=0.0,
            h1=0.01,
            h2=0.0,
            h3=0.03,
            h4=0.96,
            variants=40,
            axis="overall",
            p1=1e-4,
            p2=1e-4,
            p12=1e-5,
            h4_sceptical=0.71,
            p12_needed=4.2e-7,
        ),
        "pleiotropy": schema.Pleiotropy(
            alone_z=mr / 0.041, direct_z=(mr - adjusted) / 0.04, implied=make_estimate(mr, 0.042)
        ),
        "effect": schema.Effect(
            mr=make_estimate(mr, 0.046),
            observational=make_estimate(observational, 0.01),
            method="two-stage least squares",
            wu_hausman_p=0.13,
        ),
        "sensitivity": schema.Sensitivity(
            variants=1, ivw=make_estimate(mr, 0.047), steiger_correct=True, steiger_p=0.02
        ),
        "fine_mapping": None,
        "mortality": schema.Mortality(
            observational=make_estimate(0.04, 0.1, "death"),
            genetic=make_estimate(0.1, 0.3, "death"),
            deaths=1900,
        ),
        "locus": schema.Locus(
            chrom="3",
            lead="rs123",
            variant=[f"rs{106 + k}" for k in range(40)],
            position=[41_200_000 + 6100 * k for k in range(40)],
            r2=r2.tolist(),
            molecule=(91 * r2 * rng.uniform(0.9, 1, 40)).tolist(),
            outcome=(abs(mr) * 35 * r2 + rng.exponential(0.3, 40)).tolist(),
        ),
        "by_genotype": schema.ByGenotype(
            groups=[
                schema.GenotypeGroup(
                    copies=k,
                    n=n,
                    molecule=0.134 * (k - 0.62),
                    molecule_se=n**-0.5,
                    outcome=0.134 * mr * (k - 0.62),
                    outcome_se=n**-0.5,
                )
                for k, n in enumerate([5140, 4620, 1040])
            ],
            suppressed=0,
        ),
        "survival_curves": schema.SurvivalCurves(
            years=list(range(13)),
            curves=[
                schema.SurvivalCurve(
                    label=label, n=18_000, alive=[1 - rate * year**1.2 for year in range(13)]
                )
                for label, rate in [
                    ("lowest third", 0.0017),
                    ("middle third", 0.0018),
                    ("highest third", 0.0019),
                ]
            ],
        ),
        "proteome": schema.Proteome(
            association_z=[adjusted / 0.009, 21.0, -15.0, *rng.normal(0, 1.2, 600).round(1)],
            genetic_z=[mr / 0.038, 0.2, -4.4, *rng.normal(0, 1, 600).round(1)],
            marked=0,
        ),
        "targetability": schema.Tractability(properties={"constraint": 0.42, "localisation": "secreted"}),
        "experiments": schema.Experiments(bought=[], lab=True),
    }


def override_results(results, **changes):
    """Override results by tool name: a dict updates fields, an exception fails the tool, else it replaces."""
    return results | {
        tool: results[tool].model_copy(update=change) if isinstance(change, dict) else change
        for tool, change in changes.items()
    }


def make_experiment(kind="knockdown", protein=PROTEIN, effect=1.0, survival=0.014):
    """`effect` is 1 if lowering the protein improves the disease, and -1 if it worsens it."""
    delta = {
        "cavity_radius": -0.52 * effect,
        "wall_thickness": 0.11 * effect,
        "ejection_fraction": 0.013 * effect,
    }
    se = {"cavity_radius": 0.16, "wall_thickness": 0.08, "ejection_fraction": 0.004, "survival_5y": 0.012}
    return schema.Experiment(
        order="0a1b2c3d",
        kind=kind,
        protein=protein,
        date="2027-01-04T10:00:00.000+00:00",
        cost=schema.PRICES[kind],
        delta=delta | {"survival_5y": survival * abs(effect)},
        se=se if kind == "cell_perturbation" else {},
    )


def set_experiments(results, *experiments):
    return override_results(results, experiments={"bought": list(experiments)})


def set_leading_model(results, explanation):
    posteriors = dict.fromkeys(["causal", "confounded", "pleiotropic", "none"], 0.002) | {explanation: 0.994}
    return override_results(results, weighing=posteriors)


NO_SIGNAL = {"h1": 0.97, "h3": 0.01, "h4": 0.02, "h4_sceptical": 0.002, "p12_needed": None}
UNTESTED = schema.Consistency(tissue=None, records=None)
COLLINEAR_PAIR = override_results(
    make_driver_results(),
    sharing=schema.SharedInstrument(
        moved=[COLLINEAR_PROTEIN], inseparable=[COLLINEAR_PROTEIN], correlation=0.82
    ),
)
CONFOUNDED = override_results(
    set_leading_model(make_driver_results(mr=0.02), "confounded"), colocalisation=NO_SIGNAL
)
NULL_RESULTS = override_results(
    set_leading_model(make_driver_results(0.02, 0.004, 0.003), "none"),
    colocalisation=NO_SIGNAL,
    consistency=UNTESTED,
)
RESULTS_BY_KIND = {
    "driver": make_driver_results(),
    "activate": make_driver_results(-0.31, -0.24, -0.26),
    "aligned": override_results(
        make_driver_results(), survival={"adjusted": make_estimate(0.12, 0.025, "death")}
    ),
    "confirmed": set_experiments(make_driver_results(), make_experiment()),
    "surrogate": override_results(
        make_driver_results(), survival={"adjusted": make_estimate(-0.2, 0.025, "death")}
    ),
    "unresolved": COLLINEAR_PAIR,
    "favoured": set_experiments(
        COLLINEAR_PAIR, make_experiment("cell_perturbation", COLLINEAR_PROTEIN, effect=0)
    ),
    "resolved": set_experiments(COLLINEAR_PAIR, make_experiment("cell_perturbation")),
    "confounding": CONFOUNDED,
    "reverse_causation": override_results(
        CONFOUNDED, reverse={"genetic_risk": schema.ReverseTest(z=9.8, expected_z=9.1, instruments=7)}
    ),
    "selection": override_results(
        make_driver_results(),
        selection={"measured": make_estimate(0.5, 0.011, "measured"), "everyone_z": 0.4},
    ),
    "pleiotropy": override_results(
        set_leading_model(make_driver_results(0.31, 0.02, 0.003), "pleiotropic"),
        consistency=UNTESTED,
        pleiotropy={"second_instrument_z": 0.2, "instruments_differ_z": -4.1},
    ),
    "measurement_artifact": override_results(
        NULL_RESULTS, measurement={"scale_ratio": 9.7, "stands_out": True}
    ),
    "no_support": NULL_RESULTS,
    "insufficient": override_results(
        NULL_RESULTS,
        instrument=schema.Instrument(),
        colocalisation=None,
        pleiotropy=None,
        sensitivity=None,
        locus=None,
        by_genotype=None,
        effect={"mr": None},
        outcomes={"genetic": {}},
        proteome={"marked": None},
        weighing={"genetic_z": None, "expected_genetic_z": None},
    ),
    "failed": override_results(
        make_driver_results(), survival=InputError("outcomes.parquet is cut short"), survival_curves=None
    ),
    "metabolite": {
        tool: result
        for tool, result in make_driver_results().items()
        if tool in ("cohort", "instrument", "effect", "sensitivity", "locus", "by_genotype")
    }
    | {
        "question": schema.Question(
            world="dcm-01", synthetic=True, molecule="MET_0007", kind="metabolite", outcome="severity"
        ),
        "nomination": schema.Nomination(
            nominees=[schema.Nominee(protein=PROTEIN, variant="rs123", h4=0.98, mediated=0.93)],
            passed_over=[COLLINEAR_PROTEIN],
            loci=1,
        ),
    },
}


def make_record(results, ledger=None):
    """Build a run from `results`, or from a named kind of card. It is written to `ledger`, if given."""
    results = RESULTS_BY_KIND[results] if isinstance(results, str) else results
    entries = [
        call_tool(tool, {}, lambda result=result: _return_or_raise(result))
        for tool, result in results.items()
    ]
    run = RunRow(
        id="7f3a9c01",
        kind="card",
        world="dcm-01",
        subject=results["question"].molecule,
        created="2027-01-04T12:00:00.000+00:00",
        fingerprint="0123456789abcdef",
    )
    entries.append(
        call_tool("verdict", {}, lambda: classify_target(parse_run_results(_build_hash_chain(run, entries))))
    )
    if ledger:
        return write_run(ledger, entries, **run.model_dump(exclude={"id", "created"}))
    return _build_hash_chain(run, entries)


def _return_or_raise(result):
    if isinstance(result, Exception):
        raise result
    return result


def _build_hash_chain(run, entries):
    calls = []
    for number, entry in enumerate(entries, 1):
        previous = calls[-1].hash if calls else run.digest()
        calls.append(
            Call(**entry.model_dump(), number=number, hash=compute_call_hash(previous, number, entry))
        )
    return RunRecord(run=run, calls=calls)
