"""What differs between kinds of card: a module for each study design, and their registry."""
