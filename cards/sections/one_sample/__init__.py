"""The text of a card on a cohort."""
