"""The figures of a card on a cohort."""
