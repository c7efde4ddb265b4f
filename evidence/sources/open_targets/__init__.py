"""The Open Targets Platform API, release 26.12."""
