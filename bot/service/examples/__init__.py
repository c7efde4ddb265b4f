"""The demo and the example bundles, computed on small synthetic worlds."""
