"""The on-disk index of a cohort, and the pQTL scan."""
