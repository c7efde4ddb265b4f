"""The text of a card from summary statistics."""
