"""The scale that is inferred for an outcome file's effects."""

import gzip
import math
from datetime import UTC, datetime

import pytest

from evidence.genomics.associations import ExclusionLog
from evidence.public.outcome import read_outcome
from evidence.results.public import FileSlice, GwasStudy, Provenance, Trait
from tests.support.external_data import requires_external_data
from tests.support.sources_server import RECORDINGS_DIRECTORY

PROVENANCE = Provenance(
    source="gwas_catalog_files", source_name="", attribution="", retrieved_at=datetime.now(UTC)
)
SAMPLE_COUNT, CASE_COUNT = 200_000, 20_000
BINARY_VARIANCE = 0.1 * 0.9
UNIT_SE = 1 / math.sqrt(2 * SAMPLE_COUNT * 0.3 * 0.7)
"""The standard error for a trait of SD 1, at an allele frequency of 0.3."""


@pytest.mark.parametrize(
    ("trait_sd", "case_count", "is_measurement", "scale", "higher_is_worse", "multiplier"),
    [
        (BINARY_VARIANCE**-0.5, CASE_COUNT, False, "log_odds", True, 1),
        (BINARY_VARIANCE**0.5, CASE_COUNT, False, "log_odds", True, 1 / BINARY_VARIANCE),
        (1, CASE_COUNT, False, "unit", True, 1),
        (BINARY_VARIANCE**0.5, None, False, "unit", None, 1),
        (5, None, False, "unit", None, 1),
        (5, None, True, "unit", None, 1),
    ],
)
def test_scale_follows_the_standard_errors(
    trait_sd, case_count, is_measurement, scale, higher_is_worse, multiplier
):
    se = trait_sd * UNIT_SE
    file_slice = FileSlice(
        provenance=PROVENANCE,
        study_id="GCST000001",
        url="",
        header="chromosome\tbase_pair_location\teffect_allele\tother_allele\tbeta\tstandard_error\t"
        "effect_allele_frequency",
        rows=[f"1\t1000\tG\tA\t{3 * se}\t{se}\t0.3"],
    )
    study = GwasStudy(
        id="GCST000001", project="GCST", trait="", sample_count=SAMPLE_COUNT, case_count=case_count
    )
    disease = Trait(id="EFO_1", name="synthetic trait", is_measurement=is_measurement)

    outcome = read_outcome(file_slice, study, disease, ExclusionLog())

    assert (outcome.study.scale, outcome.study.higher_is_worse) == (scale, higher_is_worse)
    assert outcome.rows.beta[0] == pytest.approx(3 * se * multiplier)


@requires_external_data
def test_recorded_odds_ratios_without_standard_errors_become_log_odds():
    path = RECORDINGS_DIRECTORY / "tabix" / "GCST90475929.h.tsv.gz"
    header, *rows = gzip.decompress(path.read_bytes()).decode().splitlines()
    file_slice = FileSlice(provenance=PROVENANCE, study_id="GCST90475929", url="", header=header, rows=rows)
    study = GwasStudy(id="GCST90475929", project="GCST", trait="")
    expected = next(
        dict(zip(header.split(), row.split("\t"), strict=True)) for row in rows if "rs12740374" in row
    )

    outcome = read_outcome(file_slice, study, Trait(id="MONDO_1", name="disease"), ExclusionLog())

    (index,) = (outcome.rows.variant == "rs12740374").nonzero()[0]
    interval_width = math.log(float(expected["ci_upper"]) / float(expected["ci_lower"]))
    assert (outcome.study.scale, outcome.study.higher_is_worse) == ("log_odds", True)
    assert outcome.rows.effect_allele[index] == expected["effect_allele"]
    assert outcome.rows.beta[index] == pytest.approx(math.log(float(expected["odds_ratio"])))
    assert outcome.rows.se[index] == pytest.approx(interval_width / 3.92, rel=0.05)
