"""One-sample MR and bias diagnostics on individual-level cohort data."""
