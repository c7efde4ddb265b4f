"""Association testing: an int8 prefilter, then exact fits of the candidate pairs."""
