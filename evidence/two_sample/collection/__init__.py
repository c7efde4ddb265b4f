"""Study collections: summary-statistics files described by `studies.toml`."""
