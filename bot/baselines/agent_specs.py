"""Parses the `--agent` and `--worlds` options of `evaluate`."""

import hashlib
import re
import shlex
import shutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from bot.baselines.registry import POLICIES
from bot.errors import UserError
from bot.service.registry import WORLD_NAME, Registry, normalise_name
from worlds.arena.agents.command import CommandAgent
from worlds.arena.agents.runner import Player
from worlds.arena.episode import WorldPaths
from worlds.arena.evaluation.tasks import Venue
from worlds.arena.training.curriculum import Stage, derive_seed
from worlds.panel import PANEL_NAMES, PANEL_SEED, spread

AGENT_PATTERN = re.compile(
    rf"(?:(?P<label>{WORLD_NAME.pattern})=)?(?P<kind>[^:]*)(?::(?P<detail>.*))?", re.DOTALL
)
FRESH_PATTERN = re.compile(r"fresh:([0-9]{1,9})", re.IGNORECASE)
MAX_FRESH_WORLDS = 100_000


@dataclass(frozen=True)
class AgentSpec:
    """`identity` detects a changed agent under the same name. It is hashed: a command may hold a key."""

    player: Player
    identity: str


def parse_agents(texts: Iterable[str], reply_tokens: int, local: bool) -> dict[str, AgentSpec]:
    """Parse each of `texts`: a policy name, `model:NAME` or `command:ARGV`, optionally after `LABEL=`."""
    specs: dict[str, AgentSpec] = {}
    for text in texts:
        parts = AGENT_PATTERN.match(text.strip())
        label, kind, detail = parts.groups("") if parts else ("", "", "")
        kind, detail = kind.lower(), detail.strip()
        name = label or (detail if kind == "model" else kind)
        spec = AgentSpec(
            _create_player(kind, detail, reply_tokens, local),
            hashlib.sha256(f"{kind}:{detail}".encode()).hexdigest(),
        )
        if specs.setdefault(name, spec).identity != spec.identity:
            raise UserError(
                f"Two agents are called {name}. Label each, as in --agent 'mine=command:./agent'."
            )
    return specs


def _create_player(kind: str, detail: str, reply_tokens: int, local: bool) -> Player:
    if kind in POLICIES and not detail:
        return POLICIES[kind]
    if kind == "model" and detail:
        from worlds.arena.agents.model import ModelAgent

        return ModelAgent(detail, reply_tokens)
    if kind == "command" and detail:
        try:
            argv = shlex.split(detail)
        except ValueError:
            raise UserError("The agent's command has an unclosed quote or a stray backslash.") from None
        if local and not shutil.which(argv[0]):
            raise UserError("The agent's command does not start with a program that can be run here.")
        return CommandAgent(tuple(argv))
    raise UserError(
        f"An agent is one of {', '.join(POLICIES)}, or model:NAME, or 'command:PROGRAM ARGUMENTS'."
    )


def parse_worlds(
    texts: Iterable[str],
    registry: Registry,
    size: str | None,
    base_seed: int | None,
    get_secret: Callable[[], int],
) -> list[Venue]:
    """Parse world names. `base_seed`, or else `get_secret()`, seeds the fresh worlds.

    A registered world takes precedence over the panel world of that name, unless `size` or `base_seed` is
    set.
    """
    panel = spread(PANEL_SEED if base_seed is None else base_seed, size or "full")
    panel_names = {normalise_name(name): name for name in PANEL_NAMES}
    venues: list[Venue] = []
    for text in filter(
        None, (part.strip() for comma_separated in texts for part in comma_separated.split(","))
    ):
        panel_name = panel_names.get(normalise_name(text)) if WORLD_NAME.fullmatch(text) else None
        if text.lower() == "panel":
            venues += [Venue(name, settings) for name, settings in panel.items()]
        elif fresh := FRESH_PATTERN.fullmatch(text):
            venues += _create_fresh_venues(int(fresh[1]), size or "full", base_seed, get_secret)
        elif panel_name and (size or base_seed is not None or not registry.find_world(text)):
            venues.append(Venue(panel_name, panel[panel_name]))
        else:
            venues.append(_resolve_venue(text, registry))
    return list({(venue.name, venue.identity): venue for venue in venues}.values())


def _create_fresh_venues(
    count: int, size: str, base_seed: int | None, get_secret: Callable[[], int]
) -> list[Venue]:
    if not 1 <= count <= MAX_FRESH_WORLDS:
        raise UserError(f"fresh:COUNT must be between 1 and {MAX_FRESH_WORLDS:,}, not {count:,}.")
    stage, base = Stage("any tier", size), get_secret() if base_seed is None else base_seed
    return [Venue(f"fresh-{n:03d}", stage.draw_settings(derive_seed(base, n))) for n in range(1, count + 1)]


def _resolve_venue(text: str, registry: Registry) -> Venue:
    registered = WORLD_NAME.fullmatch(text) and registry.find_world(text)
    if not registered and not Path(text).expanduser().is_dir():
        raise UserError(
            f"No world is called {text!r}. Give one from `targetcard world list`, `panel` or `fresh:COUNT`."
        )
    world = registry.resolve_world(text)
    sealed = world.sealed or world.release.parent / "sealed"
    if not world.sealed and (registry.find_world(world.name) == world or not sealed.is_dir()):
        raise UserError(
            f"{world.name} is not a generated world. Agents play only on those, so that no real "
            "participant's data reaches them. Make one with `targetcard world new`."
        )
    return Venue.from_paths(world.name, WorldPaths(world.release, sealed))
