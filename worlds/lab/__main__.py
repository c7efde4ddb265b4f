"""`python -m worlds.lab --sealed DIR --account DIR --budget USD`, then the lab protocol's own flags."""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

from worlds.errors import WorldError
from worlds.lab.account import Lab


class StoreOnceAction(argparse.Action):
    """Rejects a repeated flag, so that a client's appended flags cannot override the account or budget."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        value: Any,
        flag: str | None = None,
    ) -> None:
        if getattr(namespace, self.dest) is not None:
            parser.error(f"{flag} may be given only once")
        setattr(namespace, self.dest, value)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m worlds.lab", allow_abbrev=False)
    parser.add_argument(
        "--sealed", action=StoreOnceAction, type=Path, required=True, help="the world's sealed directory"
    )
    parser.add_argument(
        "--account", action=StoreOnceAction, type=Path, required=True, help="the account's directory"
    )
    parser.add_argument(
        "--budget", action=StoreOnceAction, type=int, required=True, help="USD, for a new account"
    )
    parser.add_argument("--kind", action=StoreOnceAction, help="cell_perturbation or knockdown")
    parser.add_argument("--protein", action=StoreOnceAction)
    parser.add_argument("--balance", action="store_true")
    flags = parser.parse_args()
    order = (flags.kind, flags.protein)
    if any(order) if flags.balance else not all(order):
        parser.error("give either --balance, or both --kind and --protein")
    try:
        lab = Lab(flags.sealed, flags.account, flags.budget)
        print(json.dumps({"balance": lab.get_balance()} if flags.balance else lab.submit_order(*order)))
    except (WorldError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
