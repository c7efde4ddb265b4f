"""The entry points (Slack and the command line) and the service layer that both call."""
