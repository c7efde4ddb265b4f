"""The section on bias checks."""

from collections.abc import Iterator

from cards.classifiers.predicates import refutes_reverse_causation, supports_reverse_causation
from cards.classifiers.thresholds import FOLLOW_UP_Z_THRESHOLD, NOMINAL_Z, POWERED_Z
from cards.formatting import format_effect, to_natural_direction
from cards.model import Line
from cards.run_results import RunResults
from cards.sections.citations import cite_line, describe_failure
from evidence.results import ReverseTest


def describe_biases(results: RunResults) -> Iterator[Line]:
    for tool, label, lines in (
        ("confounding", "Confounding", _describe_confounding),
        ("reverse", "Reverse causation", _describe_reverse_causation),
        ("selection", "Selection", _describe_selection),
        ("pleiotropy", "Pleiotropy", _describe_pleiotropy),
        ("measurement", "Assay", _describe_assay),
        ("consistency", "Surrogacy", _describe_surrogacy),
    ):
        yield from describe_failure(results, tool, label)
        yield from lines(results)


def _describe_confounding(results: RunResults) -> Iterator[Line]:
    if check := results.confounding:
        steps = {
            "crude": "crude",
            "covariates": "with covariates",
            "factors": f"with {results.cohort.hidden_factors} latent factors",
            "joint": "with other proteins",
        }
        estimates = {
            label: to_natural_direction(getattr(check, key), results.cohort)[1]
            for key, label in steps.items()
        }
        text = "; ".join(
            f"{label} {format_effect(estimate, results.cohort)}" for label, estimate in estimates.items()
        )
        yield cite_line(
            results,
            f"Confounding: {text}.",
            *(f"confounding.{key}" for key in steps),
            "cohort.hidden_factors",
        )


def _describe_reverse_causation(results: RunResults) -> Iterator[Line]:
    if results.reverse is None:
        return
    disputed = refutes_reverse_causation(results.reverse.genetic_risk) or refutes_reverse_causation(
        results.reverse.other_causes
    )
    for key, instrument in (
        ("genetic_risk", "genetic risk at other loci"),
        ("other_causes", "other causal proteins"),
    ):
        if (test := getattr(results.reverse, key)) is None:
            conclusion = "not testable, with no instrument"
        else:
            status = _interpret_reverse_test(test, disputed)
            conclusion = (
                f"{status} (z {test.z:+.1f}; {test.expected_z:+.1f} expected under reverse causation)"
            )
        yield cite_line(results, f"Reverse causation, by {instrument}: {conclusion}.", f"reverse.{key}")
    if results.sensitivity and results.sensitivity.steiger_p is not None:
        order = "more" if results.sensitivity.steiger_correct else "no more"
        text = f"Steiger test: the instrument explains {order} variance in the exposure than in the outcome."
        yield cite_line(results, text, "sensitivity.steiger_correct")


def _interpret_reverse_test(test: ReverseTest, disputed: bool) -> str:
    if supports_reverse_causation(test):
        return "suggested, but the other test contradicts it" if disputed else "detected"
    if abs(test.z) >= max(FOLLOW_UP_Z_THRESHOLD, abs(test.expected_z)):
        return "associated, but not as predicted"
    return "not detected" if abs(test.expected_z) >= POWERED_Z else "underpowered"


def _describe_selection(results: RunResults) -> Iterator[Line]:
    if (check := results.selection) is None:
        return
    if check.measured is None:
        yield cite_line(
            results,
            "Selection: does not arise, as nearly everyone has the outcome measured.",
            "selection.measured",
        )
        return
    variant = "" if check.genotype_z is None else f", its variant z {check.genotype_z:+.1f}"
    everyone = "not available" if check.everyone_z is None else f"z {check.everyone_z:+.1f}"
    text = (
        f"Selection: on being measured, the protein z {check.measured.z:+.1f}{variant}. "
        f"Disease in the full cohort: {everyone}."
    )
    yield cite_line(results, text, "selection.measured", "selection.genotype_z", "selection.everyone_z")


def _describe_pleiotropy(results: RunResults) -> Iterator[Line]:
    if (check := results.pleiotropy) is None:
        return
    text = (
        "Pleiotropy: given the protein and latent factors, "
        f"the variant's direct effect has z {check.direct_z:+.1f}."
    )
    yield cite_line(results, text, "pleiotropy.direct_z")
    if check.second_instrument_z is None:
        yield cite_line(results, "Second instrument: none.", "pleiotropy.second_instrument_z")
    else:
        text = (
            f"Second instrument: z {check.second_instrument_z:+.1f}; difference from the lead, "
            f"z {check.instruments_differ_z:+.1f}."
        )
        yield cite_line(results, text, "pleiotropy.second_instrument_z", "pleiotropy.instruments_differ_z")
    if rival := check.through or check.neighbour:
        text = f"LD: MR has z {check.alone_z:+.1f} before conditioning on {rival}."
        yield cite_line(results, text, "pleiotropy.alone_z", "pleiotropy.through", "pleiotropy.neighbour")


def _describe_assay(results: RunResults) -> Iterator[Line]:
    if (check := results.measurement) is None:
        return
    if check.scale_ratio is None:
        yield cite_line(results, "Assay by centre: not testable, with one centre.", "measurement.scale_ratio")
    else:
        status = "FLAGGED" if check.stands_out else "like other proteins"
        text = (
            f"Assay by centre: {status} (SDs differ {check.scale_ratio:.1f}-fold, "
            f"means by {check.level_gap:.2f} SD)."
        )
        yield cite_line(results, text, "measurement.scale_ratio", "measurement.level_gap")
    if check.transcript_r is None:
        yield cite_line(results, "Transcript: not available.", "measurement.transcript_r")
    else:
        text = f"Transcript: r {check.transcript_r:+.2f} with the protein"
        if (z := check.transcript_variant_z) is not None:
            caveat = "" if z >= NOMINAL_Z else ", so the variant may alter the assay and not the level"
            text += f"; the protein-raising allele has eQTL z {z:+.1f}{caveat}"
        yield cite_line(results, f"{text}.", "measurement.transcript_r", "measurement.transcript_variant_z")
    if check.treatment:
        text = (
            f"Treatment: drug {check.treatment} shifts it by {check.treatment_shift:+.2f} SD, "
            "which was removed."
        )
        yield cite_line(results, text, "measurement.treatment_shift")


def _describe_surrogacy(results: RunResults) -> Iterator[Line]:
    for key, label in (("tissue", "tissue"), ("records", "diagnoses"), ("deaths", "deaths")):
        if ratio := getattr(results.consistency, key, None):
            text = (
                f"Surrogacy: its effect on {label} is {ratio.share:.0%} (SE "
                f"{ratio.se:.0%}) of that expected for a cause."
            )
            yield cite_line(results, text, f"consistency.{key}")
