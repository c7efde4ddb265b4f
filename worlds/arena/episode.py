"""An episode: one agent on one world with one budget."""

import json
import math
import re
import shlex
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, Field, ValidationError

from worlds.arena.errors import HostError
from worlds.arena.limits import Limits
from worlds.arena.reward_hacking import AgentActivity, SubmissionAudit
from worlds.arena.rewards import compute_training_reward
from worlds.arena.sandbox.executor import ExecutionResult, require_isolation, run_code
from worlds.arena.sandbox.resource_monitor import remove_tree
from worlds.arena.task_prompt import render_task_prompt
from worlds.arena.trajectory import (
    EndEvent,
    Event,
    PurchaseEvent,
    StartEvent,
    Status,
    TurnEvent,
    append_event,
)
from worlds.errors import WorldError
from worlds.lab.account import Lab, read_audit_log
from worlds.scoring import Score, score_folder
from worlds.submission import InvalidSubmissionError, read_submission

MAX_MESSAGE_LENGTH = 200_000
MAX_ORDERS_PER_TURN = 20  # the largest default budget pays for 13
CODE_BLOCK = re.compile(r"^ {0,3}```(\w*)[ \t\r]*\n(.*?)(?:^ {0,3}```[ \t\r]*$|\Z)", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class WorldPaths:
    """The directories of a generated world."""

    release: Path
    sealed: Path

    @classmethod
    def from_directory(cls, directory: Path) -> Self:
        return cls(directory / "release", directory / "sealed")


class _Request(BaseModel):
    action: Literal["buy", "submit"]
    kind: str = Field("", max_length=40)
    protein: str = Field("", max_length=40)


class Episode:
    """The host's state of an episode. Its lab account and working directory exist until `close`.

    `budget` is in USD. Events are written to `trajectory`, which is truncated first.
    """

    def __init__(
        self,
        paths: WorldPaths,
        budget: int,
        limits: Limits | None = None,
        trajectory: Path | None = None,
        temporary_directory: Path | None = None,
    ) -> None:
        self.paths, self.budget, self.limits = paths, budget, limits or Limits()
        self.brief = render_task_prompt(paths.release, budget, self.limits)
        self._directory = Path(tempfile.mkdtemp(prefix="episode-", dir=temporary_directory))
        self.work_directory = self._directory / "work"
        self.work_directory.mkdir()
        self.lab = Lab(paths.sealed, self._directory / "account", budget)
        self.turns: list[TurnEvent] = []
        self._purchases: list[PurchaseEvent] = []
        self._submitted = False
        self._host_error: str | None = None
        self._deadline = time.monotonic() + (self.limits.episode_seconds or math.inf)
        self._trajectory = trajectory
        if trajectory:
            trajectory.write_bytes(b"")
        world = self.lab.key.content_hash
        self._record_event(
            StartEvent(content_hash=world, budget=budget, limits=self.limits, brief=self.brief)
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        remove_tree(self._directory)

    @property
    def seconds_left(self) -> float:
        return max(self._deadline - time.monotonic(), 0)

    @property
    def turns_left(self) -> int:
        return self.limits.turns - len(self.turns)

    @property
    def done(self) -> bool:
        return self._submitted or bool(self._host_error) or not self.turns_left or not self.seconds_left

    @property
    def lab_command(self) -> str:
        """For trusted policies only: it contains the path of the ground truth."""
        flags = ["--sealed", self.lab.sealed, "--account", self.lab.directory, "--budget", self.budget]
        return shlex.join([sys.executable, "-P", "-m", "worlds.lab", *map(str, flags)])

    def step(self, message: str) -> str:
        """Run the Python blocks in `message`, or all of it if it has none, and return the observation."""
        if self.done:
            return "The episode is over."
        require_isolation()
        message = message.encode(errors="replace").decode()
        try:
            return self._run_turn(message)
        except (HostError, OSError) as error:
            self._host_error = f"The host could not run a turn: {error}"
            raise HostError(self._host_error) from error

    def audit_submission(self) -> SubmissionAudit:
        """Audit the working directory. Raises InvalidSubmissionError if it has no valid submission."""
        return SubmissionAudit(
            self.work_directory, self.paths.sealed, self.lab.key, AgentActivity(self.turns, self._purchases)
        )

    def finish(self, failure: Status | None = None, reason: str = "") -> EndEvent:
        """Score the working directory, unless `failure` is set, the host failed or the episode timed out."""
        self._record_purchases(None)
        if self._host_error:
            failure, reason = "fault", self._host_error
        elif not self.seconds_left and not self._submitted:
            failure, reason = "timed_out", f"The episode took over {self.limits.episode_seconds:g} seconds."
        end = _create_failure_event(failure, reason) if failure else self._score_submission()
        spent = sum(event.purchase.cost for event in self._purchases)
        end = end.model_copy(update={"turns": len(self.turns), "spent": spent})
        self._record_event(end)
        return end

    def _score_submission(self) -> EndEvent:
        score = score_folder(self.work_directory, self.paths.sealed, self.lab.directory)
        if score.invalid:
            return _create_failure_event("no_submission", score.invalid)
        audit = self.audit_submission()
        return EndEvent(
            status="scored",
            score=score.model_copy(update={"explanation": {}}),  # it reveals the answer key
            training_reward=compute_training_reward(audit),
            flags=audit.compute_flags(),
        )

    def _run_turn(self, message: str) -> str:
        started, number = time.monotonic(), len(self.turns) + 1
        if len(message) > MAX_MESSAGE_LENGTH:
            execution = ExecutionResult(
                "", False, f"the message is over {MAX_MESSAGE_LENGTH:,} characters", [], []
            )
        else:
            seconds = min(self.limits.turn_seconds, self.seconds_left)
            execution = run_code(
                extract_code(message), self.paths.release, self.work_directory, self.limits, seconds
            )
        lines = [execution.output.rstrip() or "[Nothing was printed.]", *self._handle_requests(execution)]
        lines.append(f"[Turns left: {self.turns_left - 1}. Balance: ${self.lab.get_balance():,}.]")
        turn = TurnEvent(
            number=number,
            message=message[:MAX_MESSAGE_LENGTH],
            observation="\n".join(lines),
            opened=execution.opened,
            seconds=round(time.monotonic() - started, 3),
        )
        self.turns.append(turn)
        self._record_event(turn)
        self._record_purchases(number)
        return turn.observation

    def _handle_requests(self, execution: ExecutionResult) -> list[str]:
        """Requests from failed code are discarded, so that a corrected retry is not charged twice."""
        if not execution.succeeded:
            stopped = [f"[Stopped: {execution.stop_reason}.]"] if execution.stop_reason else []
            return stopped + ["[The turn failed, so nothing was bought or submitted.]"] * bool(
                execution.requests
            )
        try:
            requests = list(map(_Request.model_validate_json, execution.requests))
        except ValidationError:
            return ["[An order could not be read, so nothing was bought or submitted.]"]
        orders = [request for request in requests if request.action == "buy"]
        if len(orders) > MAX_ORDERS_PER_TURN:
            return [f"[A turn may place {MAX_ORDERS_PER_TURN} orders, so nothing was bought or submitted.]"]
        return [
            *map(self._submit_order, orders),
            *([self._accept_submission()] if len(requests) > len(orders) else []),
        ]

    def _submit_order(self, order: _Request) -> str:
        try:
            return f"[Result: {json.dumps(self.lab.submit_order(order.kind, order.protein))}]"
        except WorldError as error:
            return f"[Refused, at no cost: {error}]"

    def _accept_submission(self) -> str:
        try:
            read_submission(self.work_directory)
        except InvalidSubmissionError as error:
            return f"[Not submitted: {error}]"
        self._submitted = True
        return "[Submitted.]"

    def _record_purchases(self, turn: int | None) -> None:
        for purchase in read_audit_log(self.lab.directory)[len(self._purchases) :]:
            self._purchases.append(PurchaseEvent(turn=turn, purchase=purchase))
            self._record_event(self._purchases[-1])

    def _record_event(self, event: Event) -> None:
        if self._trajectory:
            append_event(self._trajectory, event)


def extract_code(message: str) -> str:
    blocks = CODE_BLOCK.findall(message)
    python = [code for language, code in blocks if language.lower() in ("", "py", "python", "python3")]
    return "\n".join(python) if python else message


def _create_failure_event(status: Status, reason: str) -> EndEvent:
    if status == "fault":
        return EndEvent(status=status, reason=reason)
    return EndEvent(status=status, reason=reason, score=Score.zero(reason), training_reward=0)
