"""Genotype files of each format, as blocks of allele counts."""
