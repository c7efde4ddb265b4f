"""One interface to each kind of world, for the command line, Slack and the Python API."""
