"""MR and colocalisation on files of summary statistics."""
