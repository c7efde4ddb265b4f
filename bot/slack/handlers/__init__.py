"""A handler for each intent and each Block Kit action."""
