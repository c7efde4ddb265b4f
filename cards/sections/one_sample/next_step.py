"""The recommended next step, and the result that would stop the programme."""

from cards.formatting import format_dollars
from cards.model import Classification, Direction, NextStep
from cards.run_results import RunResults
from evidence.results import PRICES, ExperimentKind

STOP_RULES: dict[Direction | None, str] = {
    "inhibit": "Stop if lowering the protein does not improve the outcome, or shortens survival.",
    "activate": "Stop if lowering the protein does not worsen the outcome, or lengthens survival.",
    None: "Stop if lowering the protein has no effect.",
}
"""By the direction of the proposed drug. An experiment always lowers the protein."""


def choose_next_step(results: RunResults, classification: Classification) -> NextStep:
    if classification.rule == "failed_check":
        return NextStep(text="Fix the cause of the failed check, and ask again.")
    if results.question.kind == "metabolite":
        if results.nomination and results.nomination.nominees:
            return _propose_card(results.nomination.nominees[0].protein)
        return NextStep(text="Look for independent variants for it, in a larger cohort.")
    protein = results.question.molecule
    match classification.verdict:
        case "driver" if _has_experiment(results, protein, "knockdown"):
            return NextStep(text="Assess tractability and safety, which this card does not.")
        case "driver":
            return _propose_experiment(results, protein, "knockdown", STOP_RULES[classification.direction])
        case "unresolved":
            target = classification.favoured or protein
            return _propose_experiment(
                results,
                target,
                _choose_experiment(results, target, classification),
                "An effect confirms it; a null result favours the alternative.",
            )
        case "insufficient":
            return _propose_experiment(
                results,
                protein,
                _choose_experiment(results, protein, classification),
                STOP_RULES[None],
            )
        case "surrogate":
            return NextStep(text="Do not advance it, and do not use it as a trial's endpoint.")
    if (
        results.pleiotropy
        and results.pleiotropy.through
        and classification.rule in ("through_another_protein", "neighbours_signal")
    ):
        return _propose_card(results.pleiotropy.through)
    if classification.rule in ("no_signal", "neighbours_signal"):
        return NextStep(text="Test it in a larger sample before ruling it out.")
    return NextStep(text="Do not advance it on this evidence.")


def _choose_experiment(results: RunResults, protein: str, classification: Classification) -> ExperimentKind:
    """Return the cheaper experiment, unless it cannot answer the question or has been run."""
    needs_knockdown = classification.delayed or classification.rule == "driver_or_surrogate"
    return (
        "knockdown"
        if needs_knockdown or _has_experiment(results, protein, "cell_perturbation")
        else "cell_perturbation"
    )


def _has_experiment(results: RunResults, protein: str, kind: ExperimentKind) -> bool:
    return (protein, kind) in {
        (experiment.protein, experiment.kind) for experiment in results.completed_experiments
    }


def _propose_experiment(results: RunResults, protein: str, kind: ExperimentKind, stop_rule: str) -> NextStep:
    label = kind.replace("_", " ").capitalize() + (
        "" if protein == results.question.molecule else f" of {protein}"
    )
    if results.experiments is None or not results.experiments.lab:
        return NextStep(text=f"{label} (no lab is set up for this cohort). {stop_rule}")
    return NextStep(
        text=f"{label} ({format_dollars(PRICES[kind])}). {stop_rule}", protein=protein, experiment=kind
    )


def _propose_card(protein: str) -> NextStep:
    return NextStep(text=f"Read the card of {protein}.", protein=protein)
