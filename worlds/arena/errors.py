"""Distinguishes host errors from agent errors. The host writes the messages of both."""


class HostError(Exception):
    """The host failed, so the episode has no score."""


class AgentError(Exception):
    """The agent failed, and scores zero."""
