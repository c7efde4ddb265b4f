"""Two-sample MR on what the public sources return."""
