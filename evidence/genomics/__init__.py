"""Variants, genome builds, genes and allele harmonisation."""
