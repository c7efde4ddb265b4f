"""What a message can ask for. The labels are shown on buttons, and the definitions are sent to a model."""

from typing import Literal, NamedTuple

from cards.topics import TopicKey

CommandIntent = Literal[
    "card",
    "compare",
    "participant_data",
    "experiment",
    "budget",
    "worlds",
    "top",
    "study",
    "help",
    "thanks",
    "unclear",
]
CardIntent = Literal[
    "verdict", "why", "safety", "quotable", "next_step", "figure", "evidence", "html", "ledger", "bundle"
]
Intent = CommandIntent | CardIntent | TopicKey


class IntentInfo(NamedTuple):
    label: str
    definition: str


FOLLOW_UP_INTENTS: dict[Intent, IntentInfo] = {
    intent: IntentInfo(label, definition)
    for intent, label, definition in list[tuple[Intent, str, str]](
        [
            ("verdict", "Verdict", "whether it is causal, how confident the verdict is, or a summary"),
            ("why", "Why this verdict", "the reason for the verdict, or whether to inhibit or activate"),
            ("instruments", "Instruments", "which variants were used, their alleles, selection and strength"),
            (
                "colocalisation",
                "Colocalisation",
                "shared or distinct causal variant, PP.H4, priors, fine-mapping",
            ),
            (
                "sharing",
                "Other molecules",
                "whether another protein or gene at the locus explains the signal",
            ),
            ("biases", "Bias checks", "the bias checks in general, or several of them"),
            ("confounding", "Confounding", "whether confounding explains the association"),
            ("reverse_causation", "Reverse causation", "whether the disease changes the molecule; Steiger"),
            ("selection", "Selection bias", "selection or collider bias"),
            ("pleiotropy", "Pleiotropy", "whether the variants act by another route"),
            (
                "assay",
                "Assay artefacts",
                "assay, batch or binding artefacts, and agreement with the transcript",
            ),
            ("surrogacy", "Surrogacy", "whether it only changes a surrogate measure of the disease"),
            ("ancestry", "Ancestry", "the samples' ancestry, or population stratification"),
            ("overlap", "Sample overlap", "whether the exposure and outcome samples overlap"),
            (
                "sensitivity",
                "Sensitivity analyses",
                "MR-Egger, weighted median, heterogeneity, leave-one-out",
            ),
            ("limitations", "Limitations", "caveats, and what was not checked"),
            ("effect", "Effect size", "the MR or observational estimate, its interval or p-value"),
            ("sample_size", "Sample size", "the number of participants or cases"),
            ("design", "Study design", "data sources, outcome definition, covariates, harmonisation, method"),
            ("power", "Power", "statistical power, or which effects are excluded"),
            ("survival", "Survival", "the effect on mortality"),
            ("experiment_results", "Experiment results", "results of experiments that were already run"),
            ("drugs", "Drugs", "existing drugs, trials and tractability"),
            ("safety", "Safety", "safety and side effects of targeting it"),
            ("literature", "Published evidence", "papers, published MR and known genetic associations"),
            ("strobe", "STROBE-MR", "the STROBE-MR checklist"),
            ("next_step", "Next step", "what to do next, or what would change the verdict"),
            ("quotable", "Quotable summary", "a sentence to quote in a slide or an email"),
            ("figure", "Figures", "a plot or figure"),
            ("evidence", "All evidence", "all of the card's evidence, in Slack"),
            ("html", "Full card", "the full card as an HTML file"),
            ("ledger", "Ledger", "the ledger of tool calls behind the card"),
            ("bundle", "Replay bundle", "an export of the run as a JSON bundle that can be replayed"),
        ]
    )
}
"""The questions about one card. None of them spends money."""
