"""A lab account's budget and audit log.

Both are in one file, replaced atomically under a lock, and the balance is derived from the log. A crash or a
concurrent call therefore cannot lose a charge or overdraw.
"""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any, cast

from filelock import FileLock
from pydantic import BaseModel

from worlds.errors import WorldError
from worlds.key import read_key
from worlds.lab.experiments import PRICES, ExperimentKind, Measurements, run_experiment
from worlds.model.structural_equations import Equations
from worlds.storage import read_versioned_json, write_atomically

ACCOUNT_VERSION = 1
ACCOUNT_FILE = "account.json"


class Purchase(BaseModel, frozen=True):
    time: datetime
    kind: ExperimentKind
    protein: str
    cost: int
    result: dict[str, Measurements]


class Account(BaseModel, frozen=True):
    version: int = ACCOUNT_VERSION
    world: str
    """The content hash of the account's world."""
    budget: int
    log: list[Purchase] = []

    @property
    def balance(self) -> int:
        return self.budget - sum(purchase.cost for purchase in self.log)


class Lab:
    """A client for one account and world. `budget`, in USD, applies only when the account is created."""

    def __init__(self, sealed: Path, directory: Path, budget: int) -> None:
        if budget < 0:
            raise WorldError(f"A lab's budget cannot be negative, but is {budget}.")
        self.sealed, self.directory, self.budget = Path(sealed), Path(directory), budget
        self.key = read_key(sealed)

    def get_balance(self) -> int:
        with self._create_lock():
            return self._open_account().balance

    def submit_order(self, kind: str, protein: str) -> dict[str, Any]:
        """Run and charge for one experiment, and return the protocol's reply. A rejected order is free."""
        if kind not in PRICES:
            raise WorldError(f"The lab has no experiment {kind!r}. It sells {' and '.join(PRICES)}.")
        if protein not in self.key.cis_variants:
            raise WorldError(f"This world has no protein {protein!r}. Names look like PROT_0001.")
        kind, equations = cast(ExperimentKind, kind), Equations.load(self.sealed)
        cost = PRICES[kind]
        with self._create_lock():
            account = self._open_account()
            if cost > account.balance:
                raise WorldError(f"A {kind} costs ${cost:,}, and the balance is ${account.balance:,}.")
            repeat = sum((earlier.kind, earlier.protein) == (kind, protein) for earlier in account.log)
            result = run_experiment(equations, self.key.settings.seed, protein, kind, repeat)
            purchase = Purchase(time=datetime.now(UTC), kind=kind, protein=protein, cost=cost, result=result)
            self._save_account(account.model_copy(update={"log": [*account.log, purchase]}))
        return {"kind": kind, "protein": protein, "cost": cost, "balance": account.balance - cost, **result}

    def _create_lock(self) -> FileLock:
        self.directory.mkdir(parents=True, exist_ok=True)
        return FileLock(self.directory / "account.lock")

    def _open_account(self) -> Account:
        account = _read_account(self.directory, self.key.content_hash)
        if account is None:
            account = Account(world=self.key.content_hash, budget=self.budget)
            self._save_account(account)
        return account

    def _save_account(self, account: Account) -> None:
        write_atomically(self.directory / ACCOUNT_FILE, account.model_dump_json(indent=1))


def read_audit_log(directory: Path, world: str | None = None) -> list[Purchase]:
    """Return the purchases, oldest first. If the content hash `world` is given, the account must match."""
    account = _read_account(Path(directory), world)
    return account.log if account else []


def _read_account(directory: Path, world: str | None) -> Account | None:
    path = directory / ACCOUNT_FILE
    if not path.exists():
        return None
    account = read_versioned_json(path, Account, "Restore it, or open another lab account.")
    if world is not None and account.world != world:
        raise WorldError(
            f"The lab account in {directory} belongs to another world. Use an account of this one."
        )
    return account
