"""Opens the backend for a world's kind. Each is imported on demand, since imports dominate a card's time."""

from bot.service.backends.base import Backend
from bot.service.context import ServiceContext
from bot.service.registry import World


def open_backend(context: ServiceContext, world: World) -> Backend:
    if world.design == "two_sample":
        from bot.service.backends.collection import CollectionBackend

        return CollectionBackend.open_cached(context, world)
    if world.design == "public":
        from bot.service.backends.public import PublicBackend

        return PublicBackend(context)
    from bot.service.backends.cohort import CohortBackend

    return CohortBackend(context, world)
