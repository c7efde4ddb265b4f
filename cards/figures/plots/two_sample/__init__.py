"""The figures of a card from summary statistics."""
