"""The allowlist of paths that are mounted in the sandbox."""

import sys
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

from packaging.requirements import Requirement

from worlds.arena.limits import MEGABYTE

LIBRARIES = ("numpy", "pandas", "scipy", "statsmodels", "pyarrow")
SYSTEM_PATHS = ("/usr/bin", "/usr/lib", "/usr/lib64", "/bin", "/lib", "/lib64", "/usr/share/zoneinfo")
PREFIX = Path(sys.base_prefix).resolve()
PYTHON = PREFIX / "bin" / f"python{sys.version_info.major}.{sys.version_info.minor}"
ENTRYPOINT = "/packages/arena.py"
PACKAGE_ROOT = Path(__file__).resolve().parents[3]
"""The source checkout, or the site-packages directory of an installed wheel."""
TMPFS_BYTES = 256 * MEGABYTE  # for each of /tmp and /dev/shm

ISOLATION = (
    *("--unshare-all", "--unshare-user", "--disable-userns", "--cap-drop", "ALL"),
    *("--uid", "1000", "--gid", "1000", "--hostname", "arena", "--new-session", "--die-with-parent"),
)
ENVIRONMENT = {
    "PATH": f"{PYTHON.parent}:/usr/bin:/bin",
    "HOME": "/work",
    "LANG": "C.UTF-8",
    "PYTHONPATH": "/packages",
    "PYTHONNOUSERSITE": "1",
    "PYTHONUNBUFFERED": "1",
    # Makes output deterministic across machines and worker counts.
    "PYTHONHASHSEED": "0",
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    # Arrow's own allocator reserves gigabytes that it never uses, and they would count against the cap.
    "ARROW_DEFAULT_MEMORY_POOL": "system",
}


def build_bubblewrap_options(release: Path, work_directory: Path) -> list[str]:
    options = [*ISOLATION, *_list_interpreter_mounts(), *_list_library_mounts()]
    options += ["--ro-bind", Path(__file__).with_name("entrypoint.py"), ENTRYPOINT]
    options += ["--ro-bind", release, "/release", "--bind", work_directory, "/work", "--chdir", "/work"]
    options += ["--remount-ro", "/proc", "--remount-ro", "/dev", "--remount-ro", "/"]
    return list(map(str, options))


def _list_interpreter_mounts() -> list[str | Path | int]:
    """Mount system programs and this interpreter, masking every site-packages directory."""
    options: list[str | Path | int] = ["--proc", "/proc", "--dev", "/dev"]
    for mount_point in ("/tmp", "/dev/shm"):
        options += ["--size", TMPFS_BYTES, "--tmpfs", mount_point]
    trees = []
    for path in dict.fromkeys([*map(Path, SYSTEM_PATHS), PREFIX / "lib", PREFIX / sys.platlibdir]):
        if path.is_symlink():
            options += ["--symlink", path.readlink(), path]
        elif path.is_dir():
            options += ["--ro-bind", path, path]
            trees.append(path)
    if not any(PYTHON.is_relative_to(tree) for tree in trees):
        options += ["--ro-bind", PYTHON, PYTHON]
    options += ["--ro-bind-try", "/etc/ld.so.cache", "/etc/ld.so.cache"]
    installed = {directory.resolve() for tree in trees for directory in tree.glob("python*/*-packages")}
    for directory in sorted(installed | {PACKAGE_ROOT}):
        if any(directory.is_relative_to(tree) for tree in trees):
            options += ["--tmpfs", directory, "--remount-ro", directory]
    return options


@cache
def _list_library_mounts() -> tuple[str | Path, ...]:
    """Mount LIBRARIES and their dependencies entry by entry, so that no other package is visible."""
    entries: dict[str, Path] = {}
    pending, visited = set(LIBRARIES), set()
    while pending:
        visited.add(name := pending.pop())
        installed = distribution(name)
        for top in {file.parts[0] for file in installed.files or ()} - {"..", "__pycache__"}:
            entries[top] = Path(str(installed.locate_file(top)))
        requirements = map(Requirement, installed.requires or ())
        pending |= {
            requirement.name
            for requirement in requirements
            if not requirement.marker or requirement.marker.evaluate()
        } - visited
    return tuple(
        option for top in sorted(entries) for option in ("--ro-bind", entries[top], f"/packages/{top}")
    )
