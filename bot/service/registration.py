"""Registers an external cohort or study collection."""

import shlex
from pathlib import Path

from bot.errors import UserError
from bot.service.registry import COLLECTION_CONFIG_NAME, Registry, World, find_cohort_directory, hash_value
from evidence.cohort.config import load_config
from evidence.cohort.config_inference.draft import infer_config, needs_config
from evidence.cohort.file_discovery import find_config, read_settings
from evidence.cohort.loader import FileDataset, open_dataset
from evidence.errors import InputError
from evidence.io.atomic_write import write_atomically
from evidence.one_sample.cohort_validation import summarise_outcomes
from evidence.two_sample.collection.config import CollectionConfig, load_collection_config


def add_cohort(
    registry: Registry, name: str, path: Path, lab: str | None, budget: int, channels: tuple[str, ...]
) -> tuple[World, FileDataset]:
    """Register `path`, a directory or a cohort TOML, provided that its samples and outcomes are readable."""
    registry.validate_new_name(name)
    if lab is not None:
        _validate_lab_command(lab)
    directory, config_path = _locate_cohort(path)
    inferred_path = None
    if find_config(directory, config_path) is None and needs_config(directory):
        config_path = inferred_path = _write_inferred_config(registry, name, directory)
    try:
        dataset = open_dataset(directory, config_path)
        dataset.read_covariates()
        dataset.read_genes()
        summarise_outcomes(dataset)
    except InputError as error:
        if inferred_path is None:
            raise
        raise UserError(
            f"{error}\nThe cohort's TOML was inferred and written to {inferred_path}\n"
            "Edit it, or delete it to infer it again, then run this command again."
        ) from error
    world = World(
        name=name, release=directory, description=config_path, lab=lab, budget=budget, channels=channels
    )
    return registry.add_world(world), dataset


def is_study_collection(path: Path) -> bool:
    """Whether `path` is a collection's TOML file, or a directory of summary statistics with no cohort."""
    from evidence.two_sample.collection.draft import has_summary_statistics

    if path.is_file():
        return path.suffix.lower() == ".toml" and (
            path.name == COLLECTION_CONFIG_NAME or "exposures" in read_settings(path)
        )
    if (path / COLLECTION_CONFIG_NAME).is_file():
        return True
    directory = find_cohort_directory(path)
    return (
        find_config(directory, None) is None and needs_config(directory) and has_summary_statistics(directory)
    )


def add_collection(
    registry: Registry, name: str, path: Path, channels: tuple[str, ...]
) -> tuple[World, CollectionConfig]:
    """Register `path`, a directory or a TOML file. A directory without `studies.toml` gets a draft."""
    from evidence.two_sample.collection.draft import draft_collection_config

    registry.validate_new_name(name)
    world = World(name=name, release=path, channels=channels, design="two_sample", budget=0)
    config_path = path if path.is_file() else path / COLLECTION_CONFIG_NAME
    if not config_path.is_file():
        config_path = (
            registry.home / "collections" / f"{name}-{hash_value(bytes(path), 6)}" / COLLECTION_CONFIG_NAME
        )
    if not config_path.is_file():
        write_atomically(config_path, draft_collection_config(path, registry.get_index_directory(world)))
    try:
        config = load_collection_config(config_path)
    except InputError as error:
        raise UserError(f"{error}\nEdit that file, then run this command again.") from error
    world = world.model_copy(update={"release": Path(config.directory), "description": config_path})
    return registry.add_world(world), config


def _locate_cohort(path: Path) -> tuple[Path, Path | None]:
    if path.is_dir():
        return find_cohort_directory(path), None
    if path.suffix.lower() != ".toml":
        raise UserError(f"{path.name} is neither a directory nor a .toml file. Pass its parent directory.")
    return (path.parent / (load_config(path).folder or "")).resolve(), path


def _write_inferred_config(registry: Registry, name: str, directory: Path) -> Path:
    """Write the config outside the read-only cohort. An existing file, and its edits, are kept."""
    path = registry.home / "cohorts" / f"{name}-{hash_value(bytes(directory), 6)}.toml"
    if not path.exists():
        write_atomically(path, infer_config(directory))
    return path.resolve()


def _validate_lab_command(lab: str) -> None:
    try:
        arguments = shlex.split(lab)
    except ValueError:
        arguments = []
    if not arguments:
        raise UserError("The lab's command is empty or has an unclosed quote. Give it as one quoted string.")
