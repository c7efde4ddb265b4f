"""The Slack app: listeners enqueue requests, and workers reply to them."""
