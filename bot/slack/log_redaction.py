"""Logging that omits tokens, URLs and exception messages, which may contain participant data."""

import logging
import re
import traceback

log = logging.getLogger("targetcard.slack")

SECRET = re.compile(r"\b(?:xox[a-z]|xapp)-[\w-]+|\b(?:wss?|https?)://[^\s'\"]+")
"""Socket, upload and response URLs act as credentials, so all URLs are redacted."""
BOLT_TOKEN_WARNING = "`token` will be unused"
"""Bolt warns of this whenever it is given a client while SLACK_BOT_TOKEN is set."""


class RedactingFormatter(logging.Formatter):
    """Logs an exception's traceback and type, but not its message, which may quote a data row."""

    def format(self, record: logging.LogRecord) -> str:
        line = f"{self.formatTime(record)} {record.levelname} {record.getMessage()}"
        if record.exc_info and (error := record.exc_info[1]):
            line += f"\n{''.join(traceback.format_tb(error.__traceback__))}{type(error).__name__}"
        return SECRET.sub("[hidden]", line)


def configure_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(RedactingFormatter())
    handler.addFilter(lambda record: BOLT_TOKEN_WARNING not in record.getMessage())
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    log.setLevel(logging.INFO)
