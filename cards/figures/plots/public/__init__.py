"""The figures of a card from the public sources."""
