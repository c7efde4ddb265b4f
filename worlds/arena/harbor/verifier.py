"""`python -m worlds.arena.harbor.verifier OUTPUT SEALED ACCOUNT LOGS` writes `LOGS/reward.json`."""

import json
import sys
from pathlib import Path

from worlds.lab.account import ACCOUNT_FILE
from worlds.scoring import score_folder

MAX_TOTAL = 100


def write_reward(output_directory: Path, sealed: Path, account: Path, log_directory: Path) -> None:
    """`reward` is the total over 100. A missing audit log is the host's failure, and gives no reward file."""
    if not (account / ACCOUNT_FILE).is_file():
        sys.exit(f"The lab's audit log is not in {account}, so the submission cannot be scored.")
    score = score_folder(output_directory, sealed, account)
    components = score.model_dump(exclude={"rubric_version", "invalid", "explanation"})
    log_directory.mkdir(parents=True, exist_ok=True)
    (log_directory / "reward.json").write_text(json.dumps({"reward": score.TOTAL / MAX_TOTAL} | components))
    print(score.invalid or f"Total: {score.TOTAL:.2f}")


if __name__ == "__main__":
    write_reward(*map(Path, sys.argv[1:]))
