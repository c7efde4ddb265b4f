from tests.support.public_sources import sources

__all__ = ["sources"]
