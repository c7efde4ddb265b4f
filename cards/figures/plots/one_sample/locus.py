"""Stacked regional association plots of the exposure and the outcome."""

import numpy as np

from cards.figures.layout import format_subtitle, get_outcome_label, new_page, truncate_text
from cards.figures.model import Figure, make_source
from cards.figures.regional_plot import CAPTION, draw_regional_panels
from cards.formatting import capitalise_first
from cards.run_results import RunResults
from cards.sections.one_sample.genetics import OUTCOME_GROUP_LABELS, get_single_outcome_label
from evidence.results import Locus


def draw_figure(results: RunResults) -> Figure:
    locus = results.locus
    assert locus is not None
    molecule, outcome = results.question.molecule, _get_outcome_name(results)
    with new_page("Colocalisation", format_subtitle(results)) as page:
        page.add_paragraph(f"Lead variant {truncate_text(locus.lead, 40)}")
        draw_regional_panels(
            page,
            [(molecule, locus.molecule), (capitalise_first(outcome), locus.outcome)],
            chromosome=locus.chrom.removeprefix("chr"),
            position=locus.position,
            r2=locus.r2,
            lead_index=locus.variant.index(locus.lead) if locus.lead in locus.variant else None,
        )
        png = page.to_png()
    peaks = [
        f"{name}, peak at {locus.variant[int(np.argmax(heights))]} (-log10 p {max(heights):.1f})"
        for name, heights in ((molecule, locus.molecule), (outcome, locus.outcome))
    ]
    alt_text = f"Two stacked plots of {len(locus.variant)} variants around {locus.lead}: {'; '.join(peaks)}."
    return Figure(png, CAPTION, alt_text, (make_source(results, "locus", *Locus.model_fields),))


def _get_outcome_name(results: RunResults) -> str:
    """The lower panel shows the joint test of the outcome group that the verdict uses."""
    if get_single_outcome_label(results):
        return get_outcome_label(results, results.cohort.primary)
    if results.question.kind == "metabolite":
        return f"disease: {OUTCOME_GROUP_LABELS['overall']}"
    comparison = results.weighing or results.colocalisation
    return f"disease: {OUTCOME_GROUP_LABELS[comparison.axis]}" if comparison else "disease"
