"""Agent adapters: a callable, a language model, a subprocess or a trusted policy."""
