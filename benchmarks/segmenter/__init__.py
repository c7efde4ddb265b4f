"""Training and evaluation of the networks that segment cardiac cines."""

FOLD_COUNT = 3
"""In order of file name, patient i is held out of fold i modulo this."""
