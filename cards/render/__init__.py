"""Renderers of a card: terminal, Markdown, JSON, HTML and Slack."""
