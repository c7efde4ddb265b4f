"""Simulated summary statistics with known causal variants, written as a study collection."""

import json

import numpy as np
import pandas as pd
import tomli_w
from click.testing import CliRunner

from bot.cli.main import main

VARIANT_COUNT = 120
INDICES = np.arange(VARIANT_COUNT)
SIGNS = np.where(INDICES % 3 == 0, -1, 1)
LD = 0.9 ** np.abs(np.subtract.outer(INDICES, INDICES)) * np.outer(SIGNS, SIGNS)
EXPOSURE_N, OUTCOME_N, CASE_COUNT = 30_000, 300_000, 60_000
LOG_ODDS_SD = 2.5
"""The trait SD that gives the standard errors of log odds, with a fifth of the sample as cases."""


def simulate_locus(effects, *, seed, n=EXPOSURE_N, trait_sd=1.0, chromosome=1, start=5_000_000):
    """`effects` maps a variant's index to its causal effect, in trait units per allele."""
    frequency = np.where(SIGNS > 0, 0.3, 0.7) + 0.05 * np.sin(INDICES)
    se = trait_sd / np.sqrt(2 * n * frequency * (1 - frequency))
    causal_z = np.zeros(VARIANT_COUNT)
    for index, effect in effects.items():
        causal_z[index] = effect / se[index]
    noise = np.linalg.cholesky(LD) @ np.random.default_rng(seed).standard_normal(VARIANT_COUNT)
    position = start + 1000 * INDICES
    return make_table(chromosome, position, frequency, (LD @ causal_z + noise) * se, se, n)


def simulate_disease(effects, *, seed=2, n=OUTCOME_N, **options):
    return simulate_locus(effects, seed=seed, n=n, trait_sd=LOG_ODDS_SD, **options)


def simulate_instruments(effect, direct_effects=0.0, *, count=30, seed=3, outcome_sd=LOG_ODDS_SD):
    """Return an exposure and an outcome at `count` unlinked variants."""
    rng, indices = np.random.default_rng(seed), np.arange(count)
    bx, frequency = rng.uniform(0.06, 0.2, count), rng.uniform(0.15, 0.4, count)
    tables = []
    for beta, trait_sd, n in ((bx, 1.0, EXPOSURE_N), (effect * bx + direct_effects, outcome_sd, OUTCOME_N)):
        se = trait_sd / np.sqrt(2 * n * frequency * (1 - frequency))
        position = 60_000_000 + 30_000_000 * (indices // 22)
        tables.append(make_table(indices % 22 + 1, position, frequency, rng.normal(beta, se), se, n))
    return tables


def make_table(chromosome, position, frequency, beta, se, n):
    table = pd.DataFrame({"chr": chromosome, "pos": position, "effect_allele": "A", "other_allele": "G"})
    table.insert(0, "rsid", "rs" + table["chr"].astype(str) + table["pos"].astype(str))
    return table.assign(eaf=frequency, beta=beta, se=se, n=n)


def write_ld(directory, table):
    """Write LD for the variants of a locus `table`, and return its settings."""
    pd.DataFrame(LD).to_csv(directory / "ld.tsv", sep="\t", header=False, index=False)
    table[["rsid", "chr", "pos", "effect_allele", "other_allele"]].to_csv(
        directory / "ld_variants.tsv", sep="\t", index=False
    )
    return {"file": "ld.tsv", "variants": "ld_variants.tsv"}


def write_collection(directory, exposures, outcomes, **settings):
    """Each study is a table, or a table and its settings. Returns `directory`."""
    directory.mkdir(parents=True, exist_ok=True)
    for section, studies, kind in (("exposures", exposures, "protein"), ("outcomes", outcomes, "binary")):
        settings[section] = []
        for name, study in studies.items():
            table, extra = study if isinstance(study, tuple) else (study, {})
            file = f"{section}_{name}.tsv"
            table.to_csv(directory / file, sep="\t", index=False)
            settings[section].append({"name": name, "kind": kind, "file": file} | extra)
    (directory / "studies.toml").write_text(tomli_w.dumps({"version": 1} | settings))
    return directory


def write_example_collection(directory):
    """GENE1 raises the risk of CAD and lowers that of gout, GENE2 has no effect, and LDL raises CAD."""
    ldl, cad_at_ldl = simulate_instruments(0.5)
    other_locus = {"chromosome": 2}
    cad = pd.concat([simulate_disease({60: 0.1}), simulate_disease({}, seed=4, **other_locus), cad_at_ldl])
    exposures = {
        "GENE1": simulate_locus({60: 0.5}, seed=1),
        "GENE2": simulate_locus({30: 0.8}, seed=5, **other_locus),
        "LDL": (ldl, {"kind": "biomarker"}),
    }
    outcomes = {
        "cad": (cad, {"label": "coronary artery disease", "cases": CASE_COUNT}),
        "gout": simulate_disease({60: -0.1}, seed=6),
        "ldl": (ldl, {"kind": "number", "higher_is_worse": True}),
    }
    return write_collection(directory, exposures, outcomes)


def run_command(*arguments):
    return CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)


def get_json(*arguments):
    result = run_command(*arguments, "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)
