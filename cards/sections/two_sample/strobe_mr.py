"""The items of the STROBE-MR checklist (Skrivankova et al. 2021) that a run can fill."""

from collections.abc import Iterator

from cards.model import Line
from cards.run_results import TwoSampleResults
from cards.sections.citations import cite_line
from cards.sections.two_sample import details, phrases


def list_checklist_items(results: TwoSampleResults) -> Iterator[Line]:
    evidence = results.evidence
    exposure, outcome = evidence.studies.exposure, evidence.studies.outcome
    text = f"Item 3, objective: the causal effect of {exposure.label} on {outcome.label}, by two-sample MR."
    yield cite_line(results, text, "studies.exposure", "studies.outcome")
    text = f"Items 4 and 10, data sources: {phrases.format_study(exposure)}; {phrases.format_study(outcome)}."
    yield cite_line(results, text, "studies.exposure", "studies.outcome")
    yield Line(text="Item 5, assumptions: relevance, independence and the exclusion restriction.")
    if evidence.instruments and evidence.mr:
        text = f"Items 4c and 6b, variants: {details.format_selection_rule(evidence.instruments)}"
        yield cite_line(results, text, "instruments.method")
        text = (
            f"Items 6c and 11b, main result: {phrases.METHOD_LABELS[evidence.mr.method]}, "
            f"{phrases.format_estimate(evidence.mr.primary, outcome)} per "
            f"{phrases.format_exposure_unit(exposure)}."
        )
        yield cite_line(results, text, "mr.primary")
        yield Line(text="Item 6e, multiple testing: this p-value is not adjusted. `screen` gives the FDR.")
        yield Line(
            text="Items 7 and 12, assessment of assumptions: see Instruments, Colocalisation and Bias checks."
        )
        yield Line(text="Items 8 and 13, sensitivity analyses: see Sensitivity analyses and limitations.")
        yield Line(text="Items 11a and 11d, variant associations and plots: see Instruments and Figures.")
    yield Line(text="Item 9a, software: targetcard, with its version beside each call in the Ledger.")
    yield Line(text="Items 1, 2, 4e, 9b and 14 to 20 need the authors.")
