"""The task prompt. It states the rules, and omits the world's name, seed and answer key."""

from pathlib import Path

from worlds.arena.limits import MEGABYTE, Limits
from worlds.arena.sandbox.mounts import LIBRARIES
from worlds.lab.experiments import PRICES

FILE_DESCRIPTIONS = {
    "genotypes.vcf.gz": "hard calls, some missing; the sample names are participant ids",
    "proteomics.parquet": "a standardised column per protein, PROT_0000 onward",
    "transcriptomics.parquet": "TRANS_0123 is the blood mRNA of PROT_0123",
    "metabolomics.parquet": "a column per metabolite",
    "covariates.parquet": "UK Biobank fields and `imaged`; negative codes mean missing",
    "data_dictionary.tsv": "what each covariate is",
    "ehr_diagnoses.parquet": "a row per diagnosis: icd10, date, disease_phase",
    "ehr_medications.parquet": "a row per drug: atc",
    "imaging": "ID.npz per imaged participant: short-axis `cine` (slices, frames, height, width) and `t1map`",
    "targetability.parquet": "a row per protein",
    "outcomes.parquet": "death, death_years, mace, mace_years",
    "proteomics_visit2.parquet": "proteins five years later",
    "imaging_visit2": "scans five years later",
    "ecg.parquet": "ECG measures",
    "coronary.parquet": "a coronary score",
}

INTRODUCTION = """\
Find the proteins that cause a heart disease in this biobank, and what a drug should do to each.

No table gives the disease's severity or a gene's position: estimate them. There may be no driver at all. Some
proteins only look causal, some pairs can be told apart only by experiment, some act only after years, and one
may improve the scan while it worsens survival.

/release is read-only. Join its tables by `subject_id`, which is a column or the index.
{files}"""
PRICE_LIST = """\
- "cell_perturbation", ${prices[cell_perturbation]:,}: the immediate effect, with noise
- "knockdown", ${prices[knockdown]:,}: the effect after five years, with no noise"""
FIELD_RULES = """\
- drivers are ranked. direction is inhibit, activate or unknown. outcome_alignment, whether that would also
  help survival, is aligned, misaligned or unknown.
- mechanism is confounding, reverse_causation, selection, pleiotropy or measurement_artifact.
- Abstain on a pair that you could not tell apart."""
RUBRIC = """\
Points: 30 for the drivers (recall x precision), 25 for settling the pairs by an experiment on each causal
member (17.5 for abstaining), 20 for directions, 15 for decoys with their mechanisms, and 10 for the
phenotype. Advancing a protein that worsens survival as aligned costs 30."""

PROMPT_TEMPLATE = """\
{introduction}

You have {limits.turns} turns. In each, send Python in a ```python block.
You will see what it printed, up to {limits.shown_characters:,} characters.
Every turn starts a fresh interpreter in /work, so keep in files whatever you need again.
A turn has {limits.turn_seconds:.0f} seconds and {memory:,} MB of memory, and /work holds {disk:,} MB.
There is no network. You can import {libraries}.

Two functions are defined. They take effect at the end of a turn that raised no error.

buy(kind, protein) clamps a protein at its 5th percentile. The change in the heart and in survival is shown
after the turn. Your budget is ${budget:,}.
{price_list}

submit(...) ends the episode. Without a submission you score zero.

submit(
    drivers=[{{"molecule": "PROT_....", "direction": "inhibit", "outcome_alignment": "aligned"}}],
    rejected_decoys=[{{"molecule": "PROT_....", "mechanism": "confounding"}}],
    abstentions=[{{"molecules": ["PROT_....", "PROT_...."]}}],
    phenotype_file="phenotype.csv",
)

{field_rules}
- phenotype.csv, in /work, has a header, then each participant's id and your estimate of their severity.
- You may keep a draft with these keys in /work/submission.json. It is scored if the turns run out.

{rubric}
"""
CONTAINER_PROMPT_TEMPLATE = """\
{introduction}

Work in /work. Python has {libraries}.

`lab --kind KIND --protein PROT_0123` clamps a protein at its 5th percentile, and prints the change in the
heart and in survival as JSON. Every call is charged. `lab --balance` is free. Your budget is ${budget:,}.
{price_list}

Write /output/submission.json. Without it you score zero.

{{
  "drivers": [{{"molecule": "PROT_....", "direction": "inhibit", "outcome_alignment": "aligned"}}],
  "rejected_decoys": [{{"molecule": "PROT_....", "mechanism": "confounding"}}],
  "abstentions": [{{"molecules": ["PROT_....", "PROT_...."]}}],
  "phenotype_file": "phenotype.csv"
}}

{field_rules}
- /output/phenotype.csv has a header, then each participant's id and your estimate of their severity.

{rubric}
"""


def render_task_prompt(release: Path, budget: int, limits: Limits) -> str:
    return PROMPT_TEMPLATE.format(
        **_get_shared_fields(release, budget),
        limits=limits,
        memory=limits.memory // MEGABYTE,
        disk=limits.disk // MEGABYTE,
    )


def render_container_prompt(release: Path, budget: int) -> str:
    """Return the prompt for an agent that has a shell and a `lab` command, as in a Harbor task."""
    return CONTAINER_PROMPT_TEMPLATE.format(**_get_shared_fields(release, budget))


def _get_shared_fields(release: Path, budget: int) -> dict[str, object]:
    files = (
        f"- {name}: {description}"
        for name, description in FILE_DESCRIPTIONS.items()
        if (release / name).exists()
    )
    return {
        "introduction": INTRODUCTION.format(files="\n".join(files)),
        "price_list": PRICE_LIST.format(prices=PRICES),
        "field_rules": FIELD_RULES,
        "rubric": RUBRIC,
        "libraries": ", ".join(LIBRARIES),
        "budget": budget,
    }
