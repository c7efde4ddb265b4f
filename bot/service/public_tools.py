"""Runs the tools that read the public sources, concurrently, and returns their ledger entries."""

from collections.abc import Callable, Collection, Iterable
from concurrent.futures import Future
from functools import partial
from importlib import import_module
from typing import Any

from pydantic import BaseModel

from bot.errors import UserError
from bot.service.tool_calls import call_tool
from cards.public_results import RESPONSE_TOOL, SECTION_TOOLS
from evidence.results.public import Gene, Metabolite, Papers, RecordedResponse, Trait
from evidence.results.public_analysis import ResolvedNames
from evidence.sources import chembl, epigraphdb, gnomad, gwas_catalog, human_gem, literature
from evidence.sources.client import SourceClient
from evidence.sources.concurrency import start_task
from evidence.sources.gwas_catalog_files import fetch_regions, find_indexed_file
from evidence.sources.open_targets import genetics, targets
from ledger.models import CallEntry, RunRecord

ANALYSIS_MODULE = "evidence.public.pair_analysis"
"""NumPy and SciPy have circular imports, so all threads must import them through this one module."""

type Tool = Callable[[], BaseModel | None]


class PublicToolRunner:
    """The tools of one card. Those of the slower `sections` (None means all) start at construction."""

    def __init__(
        self, client: SourceClient, names: ResolvedNames, sections: Collection[str] | None = None
    ) -> None:
        self.names, self.client = names, client
        self._args = {"exposure": names.exposure.id, "disease": names.disease.id if names.disease else None}
        self._entries: dict[str, Future[CallEntry]] = {}
        self._values: dict[str, Any] = {}
        self._is_cis = isinstance(names.exposure, Gene)
        if names.disease:
            self._start_inputs(names.disease)
        requested = {
            tool for key, tools in SECTION_TOOLS.items() if not sections or key in sections for tool in tools
        }
        # A published estimate decides the state where none can be computed, so it is always fetched.
        requested |= {"published_mr"} if names.disease else set()
        tools = {name: tool for name, tool in self._list_section_tools().items() if name in requested}
        self._section_tools = list(tools)
        self._start_tools(tools)

    def run_verdict_tools(self) -> list[CallEntry]:
        """Return the calls that the state and the verdict read. Raises `UserError` if no state is known."""
        # NumPy and Arrow load while the first requests are in flight.
        import_module(ANALYSIS_MODULE)
        tools = ["exposure_loci", "outcome_studies"]
        for entry in self._collect_entries(tools):
            if entry.error:
                raise UserError(f"No card was made, and this is not a negative result: {entry.error}")
        tools += ["outcome_file", *self._run_analysis(), *["pair_evidence"] * self._is_cis]
        if self._get_value("mr") is None:
            tools.append("published_mr")
        return self._collect_entries(tools)

    def run_section_tools(self, recorded_tools: Collection[str] = ()) -> list[CallEntry]:
        """Return the calls of the slower sections, except `recorded_tools`."""
        return self._collect_entries(tool for tool in self._section_tools if tool not in recorded_tools)

    def _start_tools(self, tools: dict[str, Tool]) -> None:
        def run_tool(name: str) -> BaseModel | None:
            self._values[name] = value = tools[name]()
            return value

        for name in tools:
            self._entries[name] = start_task(call_tool, name, self._args, partial(run_tool, name))

    def _collect_entries(self, tools: Iterable[str]) -> list[CallEntry]:
        return [self._entries[tool].result() for tool in tools]

    def _get_value(self, tool: str) -> Any:
        """Wait for `tool`. Returns None if it failed, did not apply or was not started."""
        if tool in self._entries:
            self._entries[tool].result()
        return self._values.get(tool)

    def _start_inputs(self, disease: Trait) -> None:
        client, exposure = self.client, self.names.exposure

        def fetch_loci() -> BaseModel | None:
            if isinstance(exposure, Gene):
                return genetics.fetch_cis_pqtls(client, exposure.id)
            return genetics.fetch_trait_loci(client, exposure.trait.id) if exposure.trait else None

        def find_file() -> BaseModel | None:
            studies = self._get_value("outcome_studies")
            return find_indexed_file(client, studies.studies) if studies else None

        self._start_tools(
            {
                "exposure_loci": fetch_loci,
                "outcome_studies": partial(genetics.fetch_studies, client, disease.id),
                "outcome_file": find_file,
            }
        )
        if self._is_cis:
            self._start_tools(
                {"pair_evidence": partial(targets.fetch_pair_evidence, client, exposure.id, disease.id)}
            )

    def _run_analysis(self) -> list[str]:
        """Start or run each tool that has its inputs, and return their names."""
        from evidence.public import instruments
        from evidence.public.pair_analysis import PublicPairAnalysis

        client, loci = self.client, self._get_value("exposure_loci")
        candidate_sets = instruments.select_candidate_sets(loci, self._is_cis) if loci else []
        self._start_tools({"candidates": partial(instruments.report_candidates, candidate_sets)})
        search = self._get_value("outcome_file")
        if not (candidate_sets and search and search.file):
            return ["candidates"]
        file, set_ids = search.file, [credible_set.id for credible_set in candidate_sets]
        study = next(each for each in self._get_value("outcome_studies").studies if each.id == file.study_id)
        checks: dict[str, Tool] = {
            "published_coloc": partial(genetics.fetch_colocalisations, client, set_ids, "gwas", study.id)
        }
        if self._is_cis:
            checks["neighbours"] = partial(genetics.fetch_colocalisations, client, set_ids, "pqtl")
        self._start_tools(checks)
        analysis_tools: dict[str, Tool] = {}

        def harmonise_studies() -> BaseModel | None:
            file_slice = fetch_regions(client, file, instruments.list_regions(loci, self._is_cis))
            analysis_tools.update(PublicPairAnalysis(self.names, loci, study, file_slice).list_tools())
            return analysis_tools.pop("harmonisation")()

        self._start_tools({"harmonisation": harmonise_studies})
        if self._get_value("harmonisation") is None:
            return ["candidates", "harmonisation", *checks]
        for name, tool in analysis_tools.items():  # in sequence, because they share intermediate arrays
            self._start_tools({name: tool})
            self._get_value(name)
        return ["candidates", "harmonisation", *analysis_tools, *checks]

    def _list_section_tools(self) -> dict[str, Tool]:
        client, exposure, disease = self.client, self.names.exposure, self.names.disease
        tools: dict[str, Tool] = {}
        if isinstance(exposure, Gene):
            tools = {
                "published_mr": partial(epigraphdb.fetch_protein_mr, client, exposure.symbol, disease),
                "drugs": partial(targets.fetch_drugs, client, exposure.id, disease.id if disease else None),
                "chembl_drugs": partial(chembl.fetch_drugs, client, exposure),
                "target_profile": partial(targets.fetch_target_profile, client, exposure.id),
                "constraint": partial(gnomad.fetch_constraint, client, exposure.id),
            }
        if disease is None:
            return tools
        if isinstance(exposure, Metabolite):
            tools["published_mr"] = partial(epigraphdb.fetch_metabolite_mr, client, exposure, disease)
            if exposure.chebi_ids or exposure.pubchem_ids:
                tools["enzymes"] = partial(human_gem.fetch_enzymes, client, exposure)
            if exposure.trait:
                tools["associations"] = partial(gwas_catalog.fetch_associations, client, exposure.trait.id)
        else:
            tools["associations"] = partial(
                gwas_catalog.fetch_associations, client, disease.id, exposure.symbol
            )
        terms = (self.names.exposure_name, disease.name)
        tools["papers"] = partial(literature.search_europe_pmc, client, *terms)
        if client.has_key("semantic_scholar"):
            tools["scholar_papers"] = partial(literature.search_semantic_scholar, client, *terms)
            tools["merged_papers"] = self._merge_papers
        if client.has_key("opengwas"):
            tools["replication"] = partial(self._replicate_estimate, disease)
        return tools

    def _merge_papers(self) -> Papers | None:
        first, second = self._get_value("papers"), self._get_value("scholar_papers")
        if not (first and second):
            return None
        papers = literature.deduplicate_papers(first.papers + second.papers)
        return Papers(provenance=first.provenance, total_count=len(papers), papers=papers)

    def _replicate_estimate(self, disease: Trait) -> BaseModel | None:
        loci = self._get_value("exposure_loci")
        if loci is None:
            return None
        import_module(ANALYSIS_MODULE)
        from evidence.public.replication import replicate_estimate

        return replicate_estimate(self.client, loci, self._is_cis, disease)


def drain_responses(client: SourceClient) -> list[CallEntry]:
    """Return an entry for each raw response of `client` that no earlier call returned."""
    return [
        call_tool(RESPONSE_TOOL, {"source": response.source}, partial(_return_value, response))
        for response in client.drain_recordings()
    ]


def open_offline_client(record: RunRecord) -> SourceClient:
    """Return a client that repeats the responses of `record` and sends no request."""
    results = [call.result for call in record.calls if call.tool == RESPONSE_TOOL and call.result]
    try:
        return SourceClient.from_recordings([RecordedResponse.model_validate_json(each) for each in results])
    except ValueError as error:
        raise UserError(f"Run {record.run.id} holds an invalid recorded response.") from error


def _return_value(value: BaseModel) -> BaseModel:
    return value
