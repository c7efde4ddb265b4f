"""The typed results of a `public` card, and of the public evidence that is added to another card."""

from dataclasses import dataclass, fields
from functools import cached_property

from cards.model import SectionKey
from cards.run_results import RecordedResults, TwoSampleResults
from evidence.results import public, public_analysis, two_sample

RESPONSE_TOOL = "response"
"""The tool name of each raw response in the ledger."""
SECTION_TOOLS: dict[SectionKey, tuple[str, ...]] = {
    "effectors": ("enzymes",),
    "genetics": ("associations",),
    "published": ("published_mr", "replication"),
    "drugs": ("drugs", "chembl_drugs"),
    "safety": ("target_profile", "constraint"),
    "literature": ("papers", "scholar_papers", "merged_papers"),
}
"""The tools of each section that the user can choose not to fetch."""


@dataclass(frozen=True, kw_only=True)
class PublicResults(RecordedResults):
    """`neighbours` holds the pQTLs that colocalise with the exposure's candidate sets."""

    names: public_analysis.ResolvedNames
    exposure_loci: public.CredibleSets | None = None
    outcome_studies: public.GwasStudies | None = None
    outcome_file: public.IndexedFileSearch | None = None
    candidates: public_analysis.CandidateSets | None = None
    harmonisation: two_sample.Harmonisation | None = None
    studies: two_sample.StudyPair | None = None
    instruments: two_sample.Instruments | None = None
    mr: two_sample.MrEstimates | None = None
    directionality: two_sample.Directionality | None = None
    signals: public_analysis.Signals | None = None
    set_coloc: public_analysis.CredibleSetColocalisation | None = None
    published_coloc: public.PublishedColocalisations | None = None
    neighbours: public.PublishedColocalisations | None = None
    pair_evidence: public.PairEvidence | None = None
    published_mr: public.PublishedMr | None = None
    replication: public_analysis.Replication | None = None
    associations: public.CatalogAssociations | None = None
    enzymes: public.Enzymes | None = None
    drugs: public.Drugs | None = None
    chembl_drugs: public.ChemblDrugs | None = None
    target_profile: public.TargetProfile | None = None
    constraint: public.GeneConstraint | None = None
    papers: public.Papers | None = None
    scholar_papers: public.Papers | None = None
    merged_papers: public.Papers | None = None

    @cached_property
    def pair(self) -> TwoSampleResults | None:
        """The same calls as a study collection's results, if the outcome's rows were read."""
        if self.studies is None:
            return None
        names = (field.name for field in fields(TwoSampleResults))
        return TwoSampleResults(**{name: getattr(self, name) for name in names if hasattr(self, name)})

    @property
    def is_protein(self) -> bool:
        return self.names.exposure.kind == "protein"

    @property
    def subtitle(self) -> str:
        return f"{self.question.molecule} on {self.question.outcome} · {self.question.world}"

    @property
    def eligible_studies(self) -> list[public.GwasStudy]:
        """The studies of the disease alone, largest first."""
        studies = self.outcome_studies.studies if self.outcome_studies else []
        return [study for study in studies if study.is_single_trait]

    @property
    def instrument_signals(self) -> list[public_analysis.Signal]:
        return [signal for signal in self.signals.signals if signal.is_instrument] if self.signals else []

    @property
    def published_estimates(self) -> list[public.PublishedMrEstimate]:
        """The estimates for the disease, or for any outcome if there is no disease, that are complete."""
        return [
            estimate
            for estimate in (self.published_mr.estimates if self.published_mr else [])
            if (estimate.is_for_disease or self.names.disease is None)
            and estimate.beta is not None
            and (estimate.se or 0) > 0
            and estimate.p is not None
        ]
