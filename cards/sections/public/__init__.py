"""The text of a card from the public sources."""
