"""Checks that file layout and metadata do not leak the ground truth."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
from scipy import stats

from worlds.ground_truth_writer import compute_content_hash
from worlds.key import read_key
from worlds.release.records import ID
from worlds.validation.world_reader import MAX_NULL_Z, CheckResult, WorldFiles, compute_z_score

PARTICIPANT_TABLES = ("covariates", "proteomics", "transcriptomics", "metabolomics", "outcomes", "ecg")
COLUMN_BATCH_SIZE = 256


def check_content_hash(release: Path, sealed: Path) -> CheckResult:
    return CheckResult(
        check="release is intact",
        subject="content hash",
        passed=compute_content_hash(release) == read_key(sealed).content_hash,
        detail="the files against the hash in the key",
    )


def check_protein_metadata(world: WorldFiles) -> Iterator[CheckResult]:
    """Rank-test planted proteins against the rest. The surrogate is excluded: its hint is intentional."""
    features = _read_protein_features(world)
    for group, names in {"drivers": world.key.drivers, "decoys": world.key.decoys}.items():
        if names:
            member = features.index.isin(names)
            z = {name: compute_z_score(member, stats.rankdata(values)) for name, values in features.items()}
            yield _summarise_leakage(group, z)


def _read_protein_features(world: WorldFiles) -> pd.DataFrame:
    file = pq.ParquetFile(world.release / "proteomics.parquet")
    names, first_rows = file.schema_arrow.names[1:], file.metadata.row_group(0)
    missing = [
        column.null_count
        for start in range(0, len(names), COLUMN_BATCH_SIZE)
        for column in file.read(names[start : start + COLUMN_BATCH_SIZE]).columns
    ]
    targetability = pd.read_parquet(world.release / "targetability.parquet").set_index("molecule")
    features = {
        "label": [int(name.removeprefix("PROT_")) for name in names],
        "column order": range(len(names)),
        "stored size": [first_rows.column(1 + index).total_compressed_size for index in range(len(names))],
        "missing count": missing,
        "targetability order": targetability.index.get_indexer(names),
        "variant name": [int(world.key.cis_variants[name].removeprefix("rs")) for name in names],
    }
    return pd.DataFrame(features, index=names).join(targetability.select_dtypes("number"))


def check_row_order(world: WorldFiles) -> Iterator[CheckResult]:
    z = {"id": compute_z_score(np.arange(len(world.ids)), world.severity)}
    for name in filter(world.has_table, PARTICIPANT_TABLES):
        ids = pq.read_table(world.release / f"{name}.parquet", columns=[ID]).column(0).to_pylist()
        z[f"row order of {name}"] = compute_z_score(
            np.arange(len(ids)), world.severity[world.ids.get_indexer(ids)]
        )
    yield _summarise_leakage("severity", z)


def check_image_sizes(world: WorldFiles) -> Iterator[CheckResult]:
    """Compressed size depends on content, but must predict severity less well than the naive phenotype."""
    image_paths = sorted((world.release / "imaging").glob("*.npz"))
    if not image_paths:
        return
    sizes = np.array([path.stat().st_size for path in image_paths])
    severity = world.severity[world.ids.get_indexer([path.stem for path in image_paths])]
    r = abs(stats.spearmanr(sizes, severity).statistic) if np.ptp(sizes) else 0.0
    passed = r < (world.key.naive_correlation or 1)
    yield CheckResult(
        check="no leak", subject="scan file sizes", passed=passed, detail=f"|r| = {r:.2f} with severity"
    )


def _summarise_leakage(subject: str, z: dict[str, float]) -> CheckResult:
    worst = max(z, key=lambda name: abs(z[name]))
    detail = f"the most telling of {len(z)} features is {worst}, z = {z[worst]:.1f}"
    return CheckResult(check="no leak", subject=subject, passed=abs(z[worst]) < MAX_NULL_Z, detail=detail)
