"""A command that runs priced experiments on a generated world."""
