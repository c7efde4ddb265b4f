"""The in-memory causal model: samples, genotypes, proteins, severity and hearts."""
