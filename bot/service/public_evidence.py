"""Adds drugs, safety, tractability and published MR to another world's card. Only a gene's name is sent."""

from collections.abc import Collection

from bot.errors import UserError
from bot.service.backends.public import open_client
from bot.service.context import ServiceContext
from bot.service.public_tools import PublicToolRunner, drain_responses
from bot.service.registry import World
from bot.service.tool_calls import call_tool
from cards.build import build_card
from cards.designs.registry import load_design
from cards.model import Card
from cards.run_results import parse_question
from cards.sections.public.retrieved import TARGET_SECTIONS
from evidence.public.names import has_anonymous_label, resolve_target
from evidence.results.public_analysis import ResolvedNames
from ledger.models import RunRecord
from ledger.runs import append_calls, read_run

MAX_ALIAS_COUNT = 3


def get_gene_name(record: RunRecord) -> str | None:
    """Return the name to look up, or None if the card is not about a real gene or is a `public` card."""
    results = load_design(record)[1]
    question, studies = results.question, getattr(results, "studies", None)
    if question.synthetic or question.design == "public":
        return None
    if studies:
        name = studies.exposure.gene
    else:
        name = question.molecule if question.kind in ("protein", "expression") else None
    return name if name and not has_anonymous_label(name) else None


def add_public_evidence(
    context: ServiceContext, world: World, run: str, sections: Collection[str] = ()
) -> Card:
    """Append the calls of `sections` (default: all) to `run`, except those that have already succeeded."""
    record = read_run(context.ledger, run)
    if (name := get_gene_name(record)) is None:
        raise UserError(
            f"Public evidence needs a real gene, and {record.run.subject} is not one. Nothing was sent."
        )
    aliases = _list_aliases(context, world, record, name) if world.design == "one_sample" else []
    client = open_client(context)
    names_entry = call_tool("names", {"gene": name}, lambda: resolve_target(client, [name, *aliases]))
    recorded_tools, entries = {call.tool for call in record.calls if call.result}, []
    if "names" not in recorded_tools:
        entries.append(names_entry)
    if names_entry.result:
        names = ResolvedNames.model_validate_json(names_entry.result)
        runner = PublicToolRunner(client, names, [key for key in TARGET_SECTIONS if key in sections] or None)
        entries += runner.run_section_tools(recorded_tools)
    if entries:
        record = append_calls(context.ledger, run, entries + drain_responses(client))
    return build_card(record)


def _list_aliases(context: ServiceContext, world: World, record: RunRecord, name: str) -> list[str]:
    """A cohort may name a protein by its assay, and give the gene only in its annotation."""
    gene = context.open_analysis(world, parse_question(record).outcome).index.genes.get(name)
    aliases = gene.aliases if gene else ()
    return [alias for alias in aliases if not has_anonymous_label(alias)][:MAX_ALIAS_COUNT]
