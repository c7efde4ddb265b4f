"""The tools that a card calls on its molecule, in recording order."""

from collections.abc import Callable

from evidence import results
from evidence.one_sample.diagnostics.instrument_strength import describe_instrument
from evidence.one_sample.models.instrument_selection import compute_min_lead_z
from evidence.one_sample.tools import estimates, plot_data
from evidence.one_sample.tools.exposure_data import ExposureData
from evidence.one_sample.tools.fine_mapping import run_fine_mapping
from evidence.one_sample.tools.protein_prioritisation import prioritise_proteins

Tool = Callable[[ExposureData], results.Result | None]


def describe_metabolite_instrument(exposure: ExposureData) -> results.Instrument:
    min_lead_z = compute_min_lead_z(exposure.molecules.loci, len(exposure.index.frequency))[exposure.row]
    return describe_instrument(exposure.index, exposure.molecules, exposure.row, exposure.signals, min_lead_z)


def get_tractability(exposure: ExposureData) -> results.Tractability | None:
    properties = exposure.index.targetability.get(exposure.name)
    return results.Tractability(properties=properties) if properties else None


COMMON_TOOLS: dict[str, Tool] = {
    "effect": estimates.estimate_effect,
    "sensitivity": estimates.run_sensitivity_analyses,
    "locus": plot_data.summarise_locus,
    "by_genotype": plot_data.summarise_by_genotype,
}
PROTEIN_TOOLS: dict[str, Tool] = COMMON_TOOLS | {
    "fine_mapping": run_fine_mapping,
    "mortality": estimates.estimate_mortality,
    "survival_curves": plot_data.compute_survival_curves,
    "proteome": plot_data.summarise_proteome,
    "targetability": get_tractability,
}
METABOLITE_TOOLS: dict[str, Tool] = {
    "instrument": describe_metabolite_instrument,
    **COMMON_TOOLS,
    "nomination": prioritise_proteins,
}
