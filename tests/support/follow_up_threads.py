"""Asks follow-up questions through the real handlers, each in a new thread that holds one card."""

import itertools
from dataclasses import dataclass

import pandas as pd

from bot.errors import USER_ERRORS
from bot.service.context import ServiceContext
from bot.service.registration import add_collection
from bot.service.registry import World
from bot.slack.client import Workspace
from bot.slack.handlers.card import load_run_results
from bot.slack.index_worker import IndexWorker
from bot.slack.intents import FOLLOW_UP_INTENTS
from bot.slack.interpretation import interpret_message
from bot.slack.query_resolution import ChoiceRequiredError
from bot.slack.request_context import AppContext, RequestContext
from bot.slack.requests import Request
from bot.slack.server.router import route_request
from bot.slack.settings import SlackSettings
from tests.support.cohort import make_cohort, write_cohort
from tests.support.collection import simulate_disease, simulate_locus, write_collection
from tests.support.slack_server import CHANNEL, TEAM, USER

FIRST_QUESTIONS = {
    "cohort": "ukb PCSK9 cad",
    "collection": "consortia PCSK9 cad",
    "public": "public SYNA1 synthetic artery disease",
}
THREAD_SETTINGS = {
    "cohort": (
        "A card on PCSK9 and coronary artery disease (cad) in the cohort `ukb`, which has no lab. Its "
        "other outcomes are ldl (LDL cholesterol) and ischaemia (ischaemic heart disease), and its other "
        "proteins include LPL, IL6R, CRP, APOB and CETP. The world `consortia` also has PCSK9 and cad."
    ),
    "collection": (
        "A card on PCSK9 and coronary artery disease (cad) in the study collection `consortia`. Its other"
        " outcomes are ldl, gout and t2d (type 2 diabetes), or all outcomes, and its other protein is "
        "LPL. The world `ukb` also has PCSK9."
    ),
    "public": (
        "A card on the gene SYNA1 and synthetic artery disease from the public sources. They also know "
        "the gene SYNA2, the metabolite synthurate and synthetic joint disease. It has no comparisons, "
        "ranked hits or lab, and no registered world has these names."
    ),
}
LABELS = {intent: info.definition for intent, info in FOLLOW_UP_INTENTS.items()} | {
    "other_outcome": "the same molecule's card for another outcome of this world",
    "other_world": "the same molecule's card in another world",
    "other_molecule": "another molecule's card in this world",
    "compare": "a comparison with another molecule, named in the message",
    "top": "the world's ranked hits",
    "worlds": "the list of worlds",
    "experiment": "a request to run or price a knockdown or a cell perturbation",
    "budget": "the money that is left or was spent",
    "participant_data": "a request for participants' ids or rows, which is declined",
    "help": "what the bot can do",
    "thanks": "thanks, with no question",
    "none": "no label answers it, or the world lacks a name in it: buttons or a refusal are right",
}
REFUSING_INTENTS = ("participant_data", "experiment", "budget")
"""Their handlers may answer with a refusal or a choice, as in a world with no lab."""


@dataclass(frozen=True)
class Answer:
    """`label` is a key of `LABELS`, or `card` for the same card again."""

    label: str
    text: str
    options: dict[str, str]


def create_worlds(home):
    """Register and index the worlds of `THREAD_SETTINGS` in `home`."""
    service = ServiceContext(home / "home")
    directory = write_cohort(make_cohort(background_count=30), home / "cohort")
    world = service.registry.add_world(
        World(name="ukb", release=directory, description=directory / "cohort.toml")
    )
    for outcome in ("cad", "ldl", "ischaemia", "survival"):
        service.open_analysis(world, outcome)
    exposures = {
        "PCSK9": simulate_locus({60: 0.5}, seed=1),
        "LPL": simulate_locus({30: 0.8}, seed=5, chromosome=2),
    }
    disease = pd.concat([simulate_disease({60: 0.1}), simulate_disease({}, seed=4, chromosome=2)])
    outcomes = {
        "cad": (disease, {"label": "coronary artery disease"}),
        "ldl": (disease, {"kind": "number", "higher_is_worse": True}),
        "gout": disease,
        "t2d": disease,
    }
    add_collection(service.registry, "consortia", write_collection(home / "studies", exposures, outcomes), ())
    return service


class FollowUpThreads:
    """Reads Slack's address from the environment. It calls the router directly, with no request queue."""

    def __init__(self, slack, service, model=None):
        self._slack, self._counter, self._topics = slack, itertools.count(), {}
        self._app = AppContext(service, Workspace(SlackSettings()), None, model, IndexWorker(service))

    def ask_question(self, kind, text):
        """Send `text` to a new thread that holds the card of `FIRST_QUESTIONS[kind]`."""
        if kind not in self._topics:
            first = self._make_context(FIRST_QUESTIONS[kind])
            route_request(first)
            self._topics[kind] = first.load_topic()
        context, post_count = self._make_context(text), len(self._slack.posts)
        context.save_topic(self._topics[kind])
        intent = interpret_message(context).intent
        try:
            task = route_request(context)
            while task and intent == "unclear":
                task = task.callback()
        except USER_ERRORS as error:
            options = error.options if isinstance(error, ChoiceRequiredError) else {}
            return Answer(intent if intent in REFUSING_INTENTS else "none", str(error), options)
        label = self._classify_card(context, self._topics[kind]) if intent == "card" else intent
        return Answer(label, "\n".join(post.text for post in self._slack.posts[post_count:]), {})

    def _make_context(self, text):
        thread = f"{id(self)}.{next(self._counter)}"
        request = Request(
            kind="message", origin=thread, user=USER, team=TEAM, channel=CHANNEL, thread=thread, text=text
        )
        return RequestContext(self._app, request)

    def _classify_card(self, context, previous_topic):
        run = context.load_topic().run
        if run is None:
            return "compare"
        before, after = (load_run_results(context, run).question for run in (previous_topic.run, run))
        fields = ("molecule", "world", "outcome")
        return next(
            (f"other_{name}" for name in fields if getattr(before, name) != getattr(after, name)), "card"
        )
