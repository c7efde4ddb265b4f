import pytest

from evidence.errors import InputError
from evidence.results.public import ExposureResolution
from evidence.sources.errors import ServerError
from evidence.sources.resolution import resolve_disease, resolve_exposure


@pytest.mark.parametrize(
    ("name", "expected_id", "match"),
    [
        ("SYNA1", "ENSG99900000001", "name"),
        (" syna1 ", "ENSG99900000001", "name"),
        ("SYNALIAS", "ENSG99900000001", "synonym"),
        ("Z0SYN1", "ENSG99900000001", "id"),
        ("ENSG99900000001.12", "ENSG99900000001", "id"),
        ("Synthurate", "EFO_9990011", "name"),
        ("synthuric acid", "EFO_9990011", "synonym"),
        ("efo:9990011", "EFO_9990011", "id"),
        ("CHEBI_9990011", "EFO_9990011", "synonym"),
        ("synthose", "CHEBI:9990015", "name"),
        ("CHEBI:9990015", "CHEBI:9990015", "id"),
    ],
)
def test_an_exposure_resolves(client, name, expected_id, match):
    resolution = resolve_exposure(client, name)
    assert (resolution.status, resolution.entity.id, resolution.candidates[0].match) == (
        "resolved",
        expected_id,
        match,
    )
    assert ExposureResolution.model_validate_json(resolution.model_dump_json()) == resolution


@pytest.mark.parametrize("name", ["synthurate", "synthuric acid", "EFO_9990011"])
def test_a_metabolite_has_its_trait_and_chemical_ids(client, name):
    metabolite = resolve_exposure(client, name).entity
    assert (metabolite.name, metabolite.trait.name) == ("synthurate", "synthurate measurement")
    assert (metabolite.chebi_ids, metabolite.pubchem_ids) == (["CHEBI:9990011"], [999_000_011])


@pytest.mark.parametrize(
    ("resolve", "name", "expected_ids"),
    [
        (resolve_exposure, "SYNSHARED", ["ENSG99900000002", "ENSG99900000003"]),
        (resolve_exposure, "SYNALIASS", ["ENSG99900000001"]),
        (resolve_disease, "synthetic syndrome", ["MONDO_9990001", "MONDO_9990002"]),
        (resolve_disease, "synthetic artery desease", ["MONDO_9990001"]),
    ],
)
def test_an_ambiguous_or_misspelt_name_gives_candidates_that_resolve(client, resolve, name, expected_ids):
    resolution = resolve(client, name)
    assert (resolution.status, resolution.entity) == ("ambiguous", None)
    assert [
        resolve(client, candidate.entity.id).entity.id for candidate in resolution.candidates
    ] == expected_ids


@pytest.mark.parametrize("resolve", [resolve_exposure, resolve_disease])
def test_a_name_with_query_syntax_is_unknown(client, resolve):
    assert resolve(client, 'x" } { meta/../?a=b&c').status == "unknown"


@pytest.mark.parametrize("name", ["", "x" * 201, "a\x00b"])
def test_an_unusable_name_is_refused_before_any_request(server, client, name):
    with pytest.raises(InputError, match="1 to 200"):
        resolve_exposure(client, name)
    assert server.requests == []


@pytest.mark.parametrize(
    ("name", "expected_id"),
    [
        ("SYNAD", "MONDO_9990001"),
        ("mondo:9990003", "MONDO_9990003"),
        ("synthetic joint disease", "MONDO_9990002"),
    ],
)
def test_a_disease_resolves_and_is_preferred_to_its_phenotype(client, name, expected_id):
    assert resolve_disease(client, name).entity.id == expected_id


def test_a_failed_chemical_source_never_makes_a_name_unknown(server, client):
    server.add_fault("ols", "fail")
    with pytest.raises(ServerError, match="OLS"):
        resolve_exposure(client, "synthuric acid")

    resolution = resolve_exposure(client, "synthurate")
    assert resolution.entity.trait.id == "EFO_9990011"
    assert [(failure.source, failure.kind) for failure in resolution.failures] == [("ols", "server")]


def test_a_gene_symbol_does_not_wait_for_the_chemical_sources(server, client):
    server.add_fault("ols", "hang")
    server.add_fault("pubchem", "hang")
    assert resolve_exposure(client, "SYNA1").entity.symbol == "SYNA1"
    assert not [recording for recording in client.drain_recordings() if recording.failure]
