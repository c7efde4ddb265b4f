"""The client for external labs that sell experiments."""
