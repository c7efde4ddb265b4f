"""One HTTP client, and a module for each public source. No other package requests public data."""
