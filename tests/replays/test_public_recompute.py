"""A public card's bundle recomputes from its recorded responses."""

import json

from tests.support.public_sources import DISEASE, fetch_card, run_command, sources

__all__ = ["sources"]


def test_public_bundle_recomputes_with_no_request(sources, tmp_path, monkeypatch):
    bundle = tmp_path / "bundle.json"
    sources.add_fault("chembl", "fail")
    run_command("export", fetch_card("SYNA1", DISEASE)["run"], "--out", bundle)
    monkeypatch.setenv("TARGETCARD_HOME", str(tmp_path / "other-home"))
    request_count = len(sources.requests)

    result = run_command("replay", bundle, "--recompute", "--json")

    comparison = json.loads(result.stdout)["recomputed"]
    assert (result.exit_code, comparison["differences"]) == (0, []) and comparison["calls"] > 20
    assert len(sources.requests) == request_count
