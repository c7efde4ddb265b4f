"""A corrupt index or a changed input never gives a wrong or an old answer."""

import os

import pytest

from bot.service.backends.registry import open_backend
from bot.service.context import ServiceContext
from evidence.cohort.fingerprint import compute_fingerprint
from evidence.errors import CorruptIndexError
from evidence.index.checksums import retry_if_corrupt
from evidence.progress import ignore_progress
from ledger.runs import read_run


@retry_if_corrupt
def compute_results(context, world, protein):
    card = open_backend(context, world).create_card(protein, None, ignore_progress)
    return {call.tool: call.result for call in read_run(context.ledger, card.run).calls}


def overwrite_preserving_mtime(path, content):
    status = path.stat()
    while path.stat().st_ctime_ns == status.st_ctime_ns:  # the kernel's clock is coarse
        path.write_bytes(content)
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


@pytest.mark.parametrize("name", ["genotypes.bin", "checks.sqlite", "basis.npy", "checksums"])
def test_corrupt_index_is_rebuilt(context, world, protein, name):
    expected = compute_results(context, world, protein)
    path = min(context.home.glob(f"indexes/**/{name}"))
    path.write_bytes(bytes(path.stat().st_size))

    assert compute_results(ServiceContext(context.home), world, protein) == expected
    assert any(path.read_bytes())


def test_truncating_an_open_index_raises(context, world):
    index = context.open_analysis(world).index
    index.read_calls(0)
    os.truncate(index.directory / "genotypes.bin", 0)

    with pytest.raises(CorruptIndexError, match=r"genotypes\.bin was corrupt"):
        index.read_calls(0)
    assert not context.get_index_store(world).is_built()


def test_fingerprint_detects_rewrites_that_preserve_size_and_mtime(tmp_path):
    (tmp_path / "imaging").mkdir()
    paths = [tmp_path / "covariates.csv", *(tmp_path / f"imaging/{index:04}.npz" for index in range(1300))]
    for path in paths:
        path.write_bytes(b"0")
    fingerprints = {compute_fingerprint(tmp_path)}
    for path in paths[:3]:
        overwrite_preserving_mtime(path, b"1")
        fingerprints.add(compute_fingerprint(tmp_path))

    assert len(fingerprints) == 4


def test_abandoned_draft_is_removed_on_opening(context):
    (draft := context.home / "indexes/abc/.0123.2.draft").mkdir(parents=True)
    ServiceContext(context.home)
    assert not draft.exists()
