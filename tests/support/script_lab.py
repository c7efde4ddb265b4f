"""A fake lab with injectable failures: `python script_lab.py DIRECTORY` and the protocol's flags.

DIRECTORY holds `charges` (one line per charge) and `mode`, which selects the next order's behaviour.
"""

import json
import os
import shlex
import sys
import time
from pathlib import Path

PRICES = {"cell_perturbation": 150_000, "knockdown": 400_000}


class ScriptLab:
    def __init__(self, directory, balance=2_000_000):
        self.directory = directory
        directory.mkdir()
        (directory / "opening").write_text(str(balance))
        (directory / "charges").touch()
        self.set_mode("honest")
        self.command = shlex.join([sys.executable, "-S", __file__, str(directory)])

    def set_mode(self, mode):
        (self.directory / "mode").write_text(mode)

    def unblock_order(self):
        """Unblocks an order in mode `slow`."""
        (self.directory / "released").touch()

    @property
    def charges(self):
        return _read_charges(self.directory)


def _read_charges(directory):
    return [int(line) for line in (directory / "charges").read_text().split()]


def _get_balance(directory):
    return int((directory / "opening").read_text()) - sum(_read_charges(directory))


def _handle_order(directory, mode, kind, protein):
    (directory / "environment").write_text(json.dumps(dict(os.environ)))
    cost = PRICES[kind] * (2 if mode.startswith("double") else 1) + 50_000 * (mode == "dear")
    if mode == "echo":
        sys.exit(f"unrecognised arguments: {' '.join(sys.argv[2:])} {os.environ.get('LAB_TOKEN')}")
    if mode == "refuse":
        sys.exit("closed \x1b[2J" + "today " * 5000)
    if mode == "hang":
        time.sleep(60)
    if mode not in ("free_junk", "unbilled"):
        with (directory / "charges").open("a") as charges:
            print(cost, file=charges)
    result = {"kind": kind, "protein": protein, "cost": cost, "delta": {"cavity_radius": -0.5}}
    if mode in ("crash", "double_crash"):
        sys.exit("out of memory")
    if mode == "crash_for_good":
        (directory / "mode").write_text("no_balance")
        sys.exit("out of memory")
    if mode == "double_then_no_balance":
        (directory / "mode").write_text("no_balance")
    if mode == "charge_and_hang":
        time.sleep(60)
    while mode == "flood":
        print("x" * 100_000)
        time.sleep(0.001)
    while mode == "slow" and not (directory / "released").exists():
        time.sleep(0.01)
    responses = {
        "junk": "<html>ok</html>",
        "free_junk": "<html>ok</html>",
        "empty": "",
        "double_no_cost": json.dumps({key: value for key, value in result.items() if key != "cost"}),
        "double_understated": json.dumps(result | {"cost": PRICES[kind]}),
        "double_then_no_balance": json.dumps(result | {"cost": None, "balance": _get_balance(directory)}),
        "cents": json.dumps(result | {"cost": 100 * cost, "balance": "plenty"}),
        "other_protein": json.dumps(result | {"protein": "PROT_9999"}),
        "not_a_number": json.dumps(result | {"delta": {"cavity_radius": float("nan")}}),
        "no_readings": json.dumps(result | {"delta": {}}),
        "markup": json.dumps(result | {"delta": {"<!channel>": 1}}),
        "variant": json.dumps(result | {"cost": float(cost), "se": {"cavity_radius": 0}, "n": 800}, indent=2),
    }
    print(responses.get(mode, json.dumps(result)))


def main(directory, *flags):
    directory, flags = Path(directory), tuple(flag for flag in flags if not flag.startswith("--api-key="))
    mode = (directory / "mode").read_text()
    if flags != ("--balance",):
        _handle_order(directory, mode, flags[1], flags[3])
    elif mode == "no_balance":
        sys.exit("accounts are down")
    else:
        print(json.dumps({"balance": _get_balance(directory)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
