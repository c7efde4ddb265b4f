"""Resolves a typed name to a gene, a metabolite or a disease."""

import re
import unicodedata
from concurrent.futures import Future
from dataclasses import dataclass, field

from evidence.errors import InputError
from evidence.results.public import (
    Candidate,
    DiseaseResolution,
    ExposureResolution,
    Gene,
    MatchKind,
    Metabolite,
    Provenance,
    Retrieved,
    SourceFailure,
    Trait,
)
from evidence.sources import ols, pubchem
from evidence.sources.client import SourceClient
from evidence.sources.concurrency import start_task
from evidence.sources.errors import SourceError, restore_error
from evidence.sources.open_targets.names import map_disease, map_gene, map_traits
from evidence.sources.parsing import normalise_name

MAX_NAME_LENGTH = 200
MAX_CANDIDATES = 8
MAX_SYNONYMS = 12
MIN_SYNONYM_LENGTH = 6
"""A shorter synonym of a compound is usually an abbreviation, which may name another substance's trait."""

MEASUREMENT_TEMPLATES = (
    "{} measurement",
    "{} level",
    "amount of {} in blood",
    "level of {} in blood",
    "level of {} in blood serum",
    "serum {} amount",
    "blood {} amount",
    "{}",
)

_ONTOLOGY_ID_PATTERN = re.compile(r"(EFO|MONDO|HP|OBA|CHEBI)[:_](\d+)", re.IGNORECASE)

ExposureCandidate = Candidate[Gene | Metabolite]


def resolve_disease(client: SourceClient, name: str) -> DiseaseResolution:
    """Resolve a name, an exact synonym or an id to a term that Open Targets indexes. One round trip."""
    name = _clean_name(name)
    matches = map_disease(client, name)
    candidates = [
        Candidate[Trait](entity=trait, match=_match_trait(trait, [name])) for trait in matches.exact
    ]
    candidates = _keep_best_matches(candidates)
    # A disease and a phenotype (HP) often share a name, and GWAS are filed under the disease.
    diseases = [candidate for candidate in candidates if not candidate.entity.id.startswith("HP_")]
    if diseases and diseases[0].match == "name":
        candidates = diseases
    candidates = candidates or [Candidate[Trait](entity=trait, match="similar") for trait in matches.similar]
    return DiseaseResolution(candidates=candidates[:MAX_CANDIDATES], provenance=[matches.provenance])


def resolve_exposure(client: SourceClient, name: str) -> ExposureResolution:
    """Resolve a gene (symbol, name, alias, Ensembl id or UniProt id) or a metabolite (name or id).

    One round trip, or two for a metabolite that is given by id or whose trait is named after a synonym.
    A failure that could change the answer is raised, so "unknown" always means that every source answered.
    """
    name = _clean_name(name)
    if _ONTOLOGY_ID_PATTERN.fullmatch(name):
        return _resolve_metabolite(client, name)
    # Starting both lookups saves a metabolite one round trip. A gene's own symbol does not wait for this.
    metabolite_future = start_task(_resolve_metabolite, client, name)
    gene_resolution = resolve_gene(client, name)
    genes = [candidate for candidate in gene_resolution.candidates if candidate.match != "similar"]
    if genes and genes[0].match != "synonym":
        return gene_resolution
    resolution = metabolite_future.result()
    metabolites = resolution.candidates
    if genes:
        # Proteins have measurement traits too, and PubChem lists many gene aliases as names of compounds.
        metabolites = [
            candidate
            for candidate in metabolites
            if isinstance(entity := candidate.entity, Metabolite) and entity.trait and entity.chebi_ids
        ]
    candidates = metabolites + genes or gene_resolution.candidates
    return resolution.model_copy(update={"candidates": candidates[:MAX_CANDIDATES]})


def resolve_gene(client: SourceClient, name: str) -> ExposureResolution:
    """Resolve a name that is known to be a gene's, with one request."""
    name = _clean_name(name)
    matches = map_gene(client, name)
    genes = [ExposureCandidate(entity=gene, match=_match_gene(gene, name)) for gene in matches.exact]
    candidates = _keep_best_matches(genes) or [
        ExposureCandidate(entity=gene, match="similar") for gene in matches.similar
    ]
    return ExposureResolution(candidates=candidates[:MAX_CANDIDATES], provenance=[matches.provenance])


@dataclass
class _Chemistry:
    """What ChEBI and PubChem know by one name: `compounds` pairs each substance with its other names."""

    compounds: list[tuple[Metabolite, list[str]]] = field(default_factory=list)
    provenance: list[Provenance] = field(default_factory=list)
    failures: list[SourceFailure] = field(default_factory=list)

    def collect_result[T: Retrieved](self, future: Future[T]) -> T | None:
        try:
            result = future.result()
        except SourceError as error:
            self.failures.append(error.failure)
            return None
        self.provenance.append(result.provenance)
        return result


def _resolve_metabolite(client: SourceClient, name: str) -> ExposureResolution:
    is_trait_id = bool(_ONTOLOGY_ID_PATTERN.fullmatch(name)) and not name.startswith("CHEBI")
    chemistry_future = None if is_trait_id else start_task(_find_chemistry, client, name)
    labels = [name] if is_trait_id else _make_measurement_labels([name])
    matches = map_traits(client, labels)
    traits = _select_measurements(matches.exact, labels)
    if is_trait_id and traits:
        name = _get_substance_name(traits[0].entity)
    chemistry = chemistry_future.result() if chemistry_future else _find_chemistry(client, name)
    compounds = [compound for compound, _ in chemistry.compounds]
    if traits:
        candidates = [
            ExposureCandidate(entity=_merge_compounds(trait.entity, compounds), match=trait.match)
            for trait in traits
        ]
    elif chemistry.failures:
        raise restore_error(chemistry.failures[0])
    else:
        candidates = _match_compound_traits(client, name, chemistry)
    return ExposureResolution(
        candidates=candidates,
        provenance=[matches.provenance, *chemistry.provenance],
        failures=chemistry.failures,
    )


def _find_chemistry(client: SourceClient, name: str) -> _Chemistry:
    chemistry = _Chemistry()
    if re.fullmatch(r"CHEBI:\d+", name):
        terms, compounds = chemistry.collect_result(start_task(ols.fetch_term, client, name)), None
    else:
        terms_future = start_task(ols.search_terms, client, "chebi", name)
        compounds = chemistry.collect_result(start_task(pubchem.search_compounds, client, name))
        terms = chemistry.collect_result(terms_future)
    current_terms = [term for term in terms.terms if not term.is_obsolete] if terms else []
    labelled_terms = [term for term in current_terms if normalise_name(term.label) == normalise_name(name)]
    best = compounds.compounds[0] if compounds and compounds.compounds else None
    for term in (labelled_terms or current_terms)[:MAX_CANDIDATES]:
        is_same = best is not None and (
            term.id in best.chebi_ids or len(labelled_terms or current_terms) == 1
        )
        linked = [best] if best and is_same else []
        metabolite = Metabolite(
            id=term.id,
            name=term.label,
            chebi_ids=sorted(
                {term.id, *(chebi_id for compound in linked for chebi_id in compound.chebi_ids)}
            ),
            pubchem_ids=[compound.pubchem_id for compound in linked],
        )
        synonyms = [compound.title for compound in linked if compound.title] + term.synonyms
        chemistry.compounds.append((metabolite, synonyms))
    if best and not chemistry.compounds:
        title = best.title or name
        metabolite = Metabolite(id=title, name=title, chebi_ids=best.chebi_ids, pubchem_ids=[best.pubchem_id])
        chemistry.compounds.append((metabolite, []))
    return chemistry


def _match_compound_traits(client: SourceClient, name: str, chemistry: _Chemistry) -> list[ExposureCandidate]:
    """Look for each compound's trait under its other names. Compounds that share a trait are merged."""
    if not chemistry.compounds:
        return []
    labels_by_compound = []
    for compound, synonyms in chemistry.compounds:
        long_synonyms = [synonym for synonym in synonyms if len(synonym) >= MIN_SYNONYM_LENGTH]
        names = [compound.name, *sorted(long_synonyms, key=len)[:MAX_SYNONYMS]]
        labels_by_compound.append((compound, _make_measurement_labels(names)))
    all_labels = sorted({label for _, labels in labels_by_compound for label in labels})
    traits = map_traits(client, all_labels).exact
    compounds_by_trait: dict[str, tuple[Trait, list[Metabolite]]] = {}
    unmeasured = []
    for compound, labels in labels_by_compound:
        selected = _select_measurements(traits, labels)
        for trait in selected:
            compounds_by_trait.setdefault(trait.entity.id, (trait.entity, []))[1].append(compound)
        if not selected:
            unmeasured.append(compound)
    metabolites = [_merge_compounds(*pair) for pair in compounds_by_trait.values()] + unmeasured
    return [
        ExposureCandidate(entity=metabolite, match=_match_name(name, [metabolite.id], [metabolite.name]))
        for metabolite in metabolites
    ]


def _merge_compounds(trait: Trait, compounds: list[Metabolite]) -> Metabolite:
    """An acid, its anions and its tautomers have separate ids, but one measurement."""
    return Metabolite(
        id=trait.id,
        name=_get_substance_name(trait),
        trait=trait,
        chebi_ids=sorted({chebi_id for compound in compounds for chebi_id in compound.chebi_ids}),
        pubchem_ids=sorted({pubchem_id for compound in compounds for pubchem_id in compound.pubchem_ids}),
    )


def _make_measurement_labels(names: list[str]) -> list[str]:
    return [template.format(normalise_name(name)) for name in names for template in MEASUREMENT_TEMPLATES]


def _get_substance_name(trait: Trait) -> str:
    matches = (re.fullmatch(template.format("(.+)"), trait.name) for template in MEASUREMENT_TEMPLATES)
    return next((match[1] for match in matches if match), trait.name)


def _select_measurements(traits: list[Trait], labels: list[str]) -> list[Candidate[Trait]]:
    candidates = [
        Candidate[Trait](entity=trait, match=_match_trait(trait, labels))
        for trait in traits
        if trait.is_measurement
    ]
    return _keep_best_matches([candidate for candidate in candidates if candidate.match != "similar"])


def _match_name(name: str, ids: list[str], labels: list[str]) -> MatchKind:
    if normalise_name(name) in map(normalise_name, ids):
        return "id"
    return "name" if normalise_name(name) in map(normalise_name, labels) else "synonym"


def _match_gene(gene: Gene, name: str) -> MatchKind:
    return _match_name(name, [gene.id, *gene.uniprot_ids], [gene.symbol, gene.name])


def _match_trait(trait: Trait, names: list[str]) -> MatchKind:
    """A match on a broader, narrower or related synonym counts only as similar."""
    normalised_names = set(map(normalise_name, names))
    if normalise_name(trait.id) in normalised_names:
        return "id"
    if normalise_name(trait.name) in normalised_names:
        return "name"
    return "similar" if normalised_names.isdisjoint(map(normalise_name, trait.synonyms)) else "synonym"


def _keep_best_matches[T](candidates: list[Candidate[T]]) -> list[Candidate[T]]:
    for match in ("id", "name", "synonym"):
        if best := [candidate for candidate in candidates if candidate.match == match]:
            return best
    return candidates


def _clean_name(name: str) -> str:
    """Return `name` with single spaces, and an id in the form that its source uses."""
    name = " ".join(unicodedata.normalize("NFKC", name).split())
    name = name.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    if not (0 < len(name) <= MAX_NAME_LENGTH and name.isprintable()):
        raise InputError(f"A name must have 1 to {MAX_NAME_LENGTH} printable characters.")
    if match := _ONTOLOGY_ID_PATTERN.fullmatch(name):
        prefix = match[1].upper()
        return f"{prefix}{':' if prefix == 'CHEBI' else '_'}{match[2]}"
    return re.sub(r"^(ENSG\d{11})\.\d+$", r"\1", name, flags=re.IGNORECASE)
