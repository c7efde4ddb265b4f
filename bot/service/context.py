"""State shared by all entry points: the registry, the ledger and the open indexes."""

import threading
from pathlib import Path
from typing import Any

from bot.service.home import remove_abandoned_drafts
from bot.service.registry import Registry, World, require_cohort
from evidence.io.atomic_write import make_private_directory
from evidence.one_sample.store import Analysis, IndexStore
from evidence.progress import Progress, ignore_progress
from ledger.database import Ledger


class ServiceContext:
    """Thread-safe. Indexing one world does not block another."""

    def __init__(self, home: Path | None = None) -> None:
        self.registry = Registry(home)
        self.home = self.registry.home
        make_private_directory(self.home)
        remove_abandoned_drafts(self.home)
        self.ledger = Ledger(self.home / "ledger.sqlite")
        self._analyses: dict[tuple[str, str | None], Analysis] = {}
        self._lock = threading.Lock()
        self.backend_cache: dict[str, Any] = {}
        """What a backend keeps between requests, by world id."""

    def get_index_store(self, world: World) -> IndexStore:
        """Return the store for the current state of `world`'s files, whether or not it is built."""
        require_cohort(world)
        return IndexStore(world.release, world.description, self.registry.get_index_directory(world))

    def open_analysis(
        self, world: World, outcome: str | None = None, progress: Progress = ignore_progress
    ) -> Analysis:
        """Open the index for `outcome` (default: the first), building it if the data is new or changed."""
        return self.open_store_analysis(world, self.get_index_store(world), outcome, progress)

    def open_store_analysis(
        self, world: World, store: IndexStore, outcome: str | None, progress: Progress = ignore_progress
    ) -> Analysis:
        """As `open_analysis`, for a request that already has a `store`: fingerprinting stats every scan."""
        with self._lock:
            cached = self._analyses.get((world.id, outcome))
        if cached and cached.fingerprint == store.fingerprint and cached.is_current():
            return cached
        analysis = store.open_analysis(outcome, progress)
        with self._lock:
            self._analyses[world.id, outcome] = analysis
        return analysis
