"""The `mr` and `coloc` commands: the estimators on files, with no verdict."""
