"""A model's attempts at a summary."""

from evidence.results.common import Result


class ProseAttempt(Result, frozen=True):
    prompt: str
    reply: str | None
    reasons: list[str]


class ProseSentence(Result, frozen=True):
    """`claims` holds the ids that `text` cites. Code wrote it unless `is_model_written`."""

    text: str
    claims: list[str]
    is_model_written: bool


class Prose(Result, frozen=True):
    """`text` joins `sentences`, and is None if no sentence of the model passed.

    `sentences` is empty in a run that was recorded before claims had ids.
    """

    model: str
    attempts: list[ProseAttempt]
    text: str | None
    sentences: list[ProseSentence] = []
    is_refusal: bool = False
