"""File formats: tables, genotypes, summary statistics and LD matrices."""
