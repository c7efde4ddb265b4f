"""`targetcard world new`, `list`, `files`, `remove`, `prune` and `audit`, and `targetcard score`."""

import textwrap
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from bot.cli.console import (
    OUTPUT_DIRECTORY,
    OUTPUT_FILE,
    force_option,
    json_option,
    print_json,
    print_lines,
    show_progress,
)
from bot.errors import UserError

if TYPE_CHECKING:
    from bot.service.registry import Registry, World
    from worlds.settings import WorldSettings

NO_TRAPS = "NONE"


@click.group("world")
def world_group() -> None:
    """Make, register, check and remove worlds."""


@world_group.command("new")
@click.argument("name")
@click.option(
    "--seed", type=int, help="Determines all unset options. A panel world, such as dcm-01, needs none."
)
@click.option("--size", type=str.lower, metavar="SIZE", help="tiny, small (the default), quarter or full.")
@click.option("--budget", type=click.IntRange(0), metavar="USD", help="The team's lab budget [2000000].")
@click.option("--out", type=OUTPUT_DIRECTORY, help="Parent of release/ and sealed/.")
@click.option("--disease", type=str.lower, metavar="NAME", help="dcm, hcm, hfpef or ischaemic.")
@click.option("--tier", type=str.lower, metavar="NAME", help="standard (the default), hard or rough.")
@click.option(
    "--messy", is_flag=True, default=None, help="Add sentinel codes, shuffled rows and mixed units."
)
@click.option("--minimal", is_flag=True, default=None, help="Leave out outcomes, visit 2, ECG and coronary.")
@click.option("--drivers", type=int, help="From 0, a null world, to 6.")
@click.option("--traps", help="Such as T1,T4,A9, or none.")
@click.option("--people", type=int)
@click.option("--variants", type=int)
@click.option("--proteins", type=int)
@click.option("--metabolites", type=int)
@click.option(
    "--anatomy",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    help="Warp the annotated cines in this directory in place of drawn hearts.",
)
@click.option("--realistic", is_flag=True, help="Small effects on a binary disease, with no scans or lab.")
def create_world(
    name: str, size: str | None, budget: int | None, out: Path | None, realistic: bool, **options: Any
) -> None:
    """Generate a world with a sealed answer key, and register it."""
    from bot.service.outputs import OutputWriter
    from bot.service.registry import DEFAULT_BUDGET, Registry, make_world

    registry = Registry()
    registry.validate_new_name(name)
    if out:
        OutputWriter(registry).validate_location(out.expanduser())
    if realistic:
        _create_realistic_world(registry, name, out, options | {"size": size, "budget": budget})
        return
    settings = _build_settings(
        name, size, {field: value for field, value in options.items() if value is not None}
    )
    budget = DEFAULT_BUDGET if budget is None else budget
    with show_progress() as progress:
        world = make_world(registry, name, settings, budget=budget, output_directory=out, progress=progress)
    click.echo(
        f"Made {name} in {world.release.parent}: {settings.people:,} participants, "
        f"{settings.variants:,} variants and {settings.proteins:,} proteins.\n"
        f"Next: targetcard card {name} PROT_0001"
    )


def _create_realistic_world(registry: Registry, name: str, out: Path | None, options: dict[str, Any]) -> None:
    """The world is registered without `sealed`, since it has no lab or rubric."""
    from pydantic import ValidationError

    from bot.service.registry import World
    from worlds.model.realistic import RealisticSettings
    from worlds.release.realistic import write_realistic_world

    try:
        settings = RealisticSettings(**{key: value for key, value in options.items() if value is not None})
    except ValidationError as error:
        raise UserError(
            "--realistic needs --seed, and takes only --people (1,000 to 200,000), "
            "--proteins (16 to 1,000) and --out."
        ) from error
    directory = (out or registry.get_world_directory(name)).expanduser().resolve()
    write_realistic_world(settings, directory)
    registry.add_world(World(name=name, release=directory / "release", budget=0))
    click.echo(f"Made {name} in {directory}.\nNext: targetcard screen {name}")


@world_group.command(name="list")
@json_option
def list_worlds(as_json: bool) -> None:
    """List the registered worlds, and the panel worlds that are made when first named."""
    from bot.service.registry import Registry
    from worlds.panel import PANEL_NAMES

    registry = Registry()
    worlds = registry.list_worlds()
    print_lines(*registry.list_registration_errors(), err=True)
    if as_json:
        fields = {"name", "release", "budget"}
        print_json(
            [
                world.model_dump(mode="json", include=fields) | {"generated": bool(world.sealed)}
                for world in worlds
            ]
        )
        return
    width = max((len(world.name) for world in worlds), default=0)
    for world in worlds:
        lab = f"${world.budget:,}" if world.has_lab else "no lab"
        origin = "generated" if world.sealed else "added"
        missing = "" if world.release.is_dir() else " (missing)"
        click.echo(f"{world.name:{width}}  {origin:9}  {lab:>10}  {world.release}{missing}")
    if not worlds:
        click.echo("No worlds yet. Make one with `targetcard world new NAME --seed N`.")
    if directories := registry.list_unregistered_worlds():
        print_lines("Opened by path:", *(f"  {world.release}" for world in directories))
    if pending := [name for name in PANEL_NAMES if not registry.find_registration_path(name)]:
        click.echo(
            "\n" + textwrap.fill(f"Made on demand: {', '.join(pending)}.", 100, break_on_hyphens=False)
        )


@world_group.command("files")
@json_option
def list_stored_files(as_json: bool) -> None:
    """List each world's index and other stored files, and those of no world."""
    from bot.service.registry import Registry
    from bot.service.stored_files import list_orphaned_files, list_world_files

    registry = Registry()
    groups = [
        *((world.name, list_world_files(registry, world)) for world in registry.list_worlds()),
        *((str(w.release), list_world_files(registry, w)) for w in registry.list_unregistered_worlds()),
        (None, list_orphaned_files(registry)),
    ]
    if as_json:
        print_json(
            [
                {"world": name, "kind": file.kind, "path": str(file.path), "bytes": file.count_bytes()}
                for name, files in groups
                for file in files
            ]
        )
        return
    for name, files in groups:
        if files:
            print_lines(
                name or "Of no world (`targetcard world prune` deletes these)",
                *(f"  {file.count_bytes() / 1e6:9,.1f} MB  {file.kind:24}  {file.path}" for file in files),
            )
    if not any(files for _, files in groups):
        click.echo("No files are stored for any world.")


@world_group.command("remove")
@click.argument("name")
def remove_world(name: str) -> None:
    """Unregister a world and delete its index and lab commands. Past runs stay in the ledger.

    NAME may be the path of a directory that was opened without registering it. A world's data is deleted
    only if it was generated into TARGETCARD_HOME.
    """
    from bot.service import stored_files
    from bot.service.registry import WORLD_NAME, Registry, delete_registration

    registry = Registry()
    registration_path = registry.find_registration_path(name) if WORLD_NAME.fullmatch(name) else None
    worlds = {world.name: world for world in registry.list_worlds()}
    if registration_path is None:
        world = registry.resolve_directory(Path(name).expanduser().resolve())
        if world in worlds.values():
            raise UserError(f"That directory is registered. Remove it by its name, {world.name}.")
        if world not in registry.list_unregistered_worlds() and not stored_files.list_world_files(
            registry, world
        ):
            raise UserError(f"No world is called {name!r}. See `targetcard world list`.")
    elif registration_path.parent.name in worlds:
        world = worlds[registration_path.parent.name]
    else:
        delete_registration(registration_path)
        click.echo(f"Removed the unreadable registration {registration_path}. See `targetcard world files`.")
        return
    files = stored_files.delete_world(registry, world)
    has_data = any(file.kind == stored_files.DATA_KIND for file in files)
    print_lines(
        f"Removed {world.name}" + (" and its data." if has_data else f". Its files stay in {world.release}."),
        *(f"Kept its {file.kind}: {file.path}" for file in files if file.kind in stored_files.RETAINED_KINDS),
    )
    if stored_files.list_orphaned_files(registry):
        click.echo("Some stored files belong to no world. See `targetcard world files`.")


@world_group.command("prune")
def prune_stored_files() -> None:
    """Delete the stored files that `world files` lists under no world."""
    from bot.service.registry import Registry
    from bot.service.stored_files import delete_orphaned_files

    files = delete_orphaned_files(Registry())
    print_lines(*[f"Deleted {file.path}" for file in files] or ["Every stored file belongs to a world."])


@world_group.command("audit")
@click.argument("name", metavar="WORLD")
@click.option("--sheet", type=OUTPUT_FILE, help="Output path of the contact sheet.")
@force_option
@json_option
def audit_world(name: str, sheet: Path | None, force: bool, as_json: bool) -> None:
    """Check that a generated world is fair, and draw its scans from mild to severe. Reveals the key."""
    from bot.service.outputs import OutputWriter
    from bot.service.registry import Registry
    from worlds.validation import runner
    from worlds.validation.contact_sheet import draw_contact_sheet

    registry = Registry()
    world, sealed = _resolve_synthetic_world(registry, name)
    writer = OutputWriter(registry, world, force or sheet is None)
    sheet = sheet or sealed / "contact-sheet.png"
    if sheet.suffix.lower() != ".png" or sheet.resolve().is_relative_to(world.release):
        raise UserError(f"--sheet must be a .png path outside the cohort directory, got {sheet}.")
    writer.validate_file(sheet)
    checks = runner.audit_world(world.release, sealed)
    failed = sum(not check.passed for check in checks)
    if as_json:
        print_json([check.model_dump() for check in checks])
    else:
        for check in checks:
            mark = "pass" if check.passed else "FAIL"
            click.echo(f"{mark}  {check.check}, {check.subject}: {check.detail}")
    is_intact = checks[0].passed
    if is_intact:
        with writer.open_output(sheet, is_private=True) as temporary_path:
            draw_contact_sheet(world.release, sealed, temporary_path)
        click.echo(f"Contact sheet: {sheet}", err=as_json)
    if failed:
        advice = "A small cohort may lack the power." if is_intact else "Generate the world again."
        raise UserError(f"{failed} of {len(checks)} checks failed. {advice}")
    click.echo(f"All {len(checks)} checks pass.", err=as_json)


@click.command("score")
@click.argument("name", metavar="WORLD")
@click.argument("directory", metavar="DIR", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--account", help="Whose experiments count. By default the submission's `account`, or the team's."
)
@json_option
def score_submission(name: str, directory: Path, account: str | None, as_json: bool) -> None:
    """Score DIR/submission.json by rubric v0.9, and explain each component. Reveals the key."""
    from bot.service.accounts import ACCOUNT_ID, TEAM_PREFIX
    from bot.service.registry import Registry
    from worlds.scoring import score_folder
    from worlds.submission import InvalidSubmissionError, read_submission

    registry = Registry()
    world, sealed = _resolve_synthetic_world(registry, name)
    with suppress(InvalidSubmissionError):  # the scorer reports the error
        account = account or read_submission(directory).account
    account = account or TEAM_PREFIX + world.id
    if not ACCOUNT_ID.fullmatch(account):
        raise UserError(f"{account[:80]!r} is not an account id. Pass the purchasing account with --account.")
    result = score_folder(directory, sealed, registry.get_account_directory(account))
    if as_json:
        print_json(result.model_dump())
        return
    for component, reasons in result.explanation.items():
        click.echo(f"{component:24}{getattr(result, component):7.2f}")
        click.echo("\n".join(f"    {reason}" for reason in reasons))
    click.echo(f"{'TOTAL':24}{result.TOTAL:7.2f}")
    click.echo(
        f"    {result.invalid or f'Rubric v{result.rubric_version}, with the audit log of {account}.'}"
    )


def _resolve_synthetic_world(registry: Registry, name: str) -> tuple[World, Path]:
    """Return a world and its ground-truth directory, by default a sibling of the cohort directory."""
    with show_progress() as progress:
        world = registry.resolve_world(name, progress)
    sealed = world.sealed or world.release.parent / "sealed"
    if not sealed.is_dir():
        raise UserError(f"{world.name} has no answer key at {sealed}. Only `targetcard world new` makes one.")
    return world, sealed


def _build_settings(name: str, size: str | None, options: dict[str, Any]) -> WorldSettings:
    from pydantic import ValidationError

    from worlds.panel import PANEL_NAMES, get_panel_settings
    from worlds.settings import DISEASES, WorldSettings

    if "traps" in options:
        options["traps"] = set(options["traps"].upper().replace(",", " ").split()) - {NO_TRAPS}
    if (prefix := name.lower().partition("-")[0]) in DISEASES:
        options.setdefault("disease", prefix)
    try:
        if "seed" in options:
            return WorldSettings.sized(size or "small", **options)
        if name.lower() in PANEL_NAMES:
            return get_panel_settings(name.lower(), size or "full", **options)
    except ValidationError as error:
        detail = error.errors()[0]
        raise UserError(f"--{detail['loc'][0]} cannot be {detail['input']!r}. {detail['msg']}.") from None
    raise UserError(
        f"Give --seed N. Only the panel's worlds, such as {PANEL_NAMES[0]}, have a seed of their own."
    )
