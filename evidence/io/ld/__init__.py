"""Sources of linkage disequilibrium: matrices and genotype panels. `ld_reference` opens either."""
