"""The Socket Mode server: receives requests, and dispatches them to `bot.slack.handlers`."""
