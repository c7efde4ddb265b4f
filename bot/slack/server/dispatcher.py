"""Schedules queued requests on worker pools. A request stays in the queue until its last reply is sent."""

import sqlite3
import threading
from dataclasses import replace
from functools import partial

from bot.errors import USER_ERRORS, UserError, format_error
from bot.slack.client import SlackRejectedError, SlackUnavailableError
from bot.slack.log_redaction import log
from bot.slack.reply_sender import CHANNEL_ACCESS_ERRORS
from bot.slack.request_context import MEMBERS_ONLY_MESSAGE, AppContext, DeferredTask, PoolName, RequestContext
from bot.slack.requests import Request
from bot.slack.server.router import route_request, run_handler
from bot.slack.server.worker_pool import PriorityLock, WorkerPool
from cards.render.slack import make_notice
from ledger import request_queue
from ledger.errors import LedgerError

POOL_SIZES: dict[PoolName, int] = {"cards": 32, "index": 1, "lab": 4, "model": 2, "study": 2}
"""`cards` is large because rate limits block its threads. One index build at a time bounds memory."""
MAX_PENDING_PER_USER = 50
MAX_RESTARTS = 5
"""A request that is still unfinished after this many restarts may be causing the crashes."""
MIN_RETRY_SECONDS, MAX_RETRY_SECONDS = 0.25, 60
DELAY_NOTICE_SECONDS = 8
LEDGER_UNAVAILABLE_MESSAGE = (
    "I cannot write to my ledger, and will answer once I can. The operator should check its free disk space."
)
SHUTDOWN_TIMEOUT_SECONDS = 3


class Dispatcher:
    def __init__(self, app: AppContext) -> None:
        self._app, self._ledger = app, app.service.ledger
        self._pools = {name: WorkerPool(name, size) for name, size in POOL_SIZES.items()}
        self._enqueue_lock = PriorityLock()
        self._closed = False

    def enqueue_request(self, request: Request) -> None:
        with self._enqueue_lock.acquire():
            if item := request_queue.enqueue_request(
                self._ledger, request.key, request.user, request.model_dump_json()
            ):
                self._start_request(item)

    def resume_requests(self) -> None:
        for item in request_queue.resume_requests(self._ledger):
            self._start_request(item)

    def close(self) -> None:
        """Wait briefly for pending cards. All other requests are resumed at the next start."""
        self._pools["cards"].wait_until_idle(SHUTDOWN_TIMEOUT_SECONDS)
        self._closed = True
        for pool in self._pools.values():
            pool.close()
        self._app.index_worker.stop()

    def _start_request(self, item: request_queue.QueuedRequest) -> None:
        context = RequestContext(self._app, Request.model_validate_json(item.payload))
        self._schedule_task(context, context.defer_reply(_handle_queued_request, context, item))

    def _schedule_task(self, context: RequestContext, task: DeferredTask) -> None:
        submit = partial(self._pools[task.pool].submit_job, task.key, partial(self._run_task, context, task))
        if task.delay_seconds:
            timer = threading.Timer(task.delay_seconds, submit)
            timer.daemon = True
            timer.start()
        else:
            submit()

    def _run_task(self, context: RequestContext, task: DeferredTask) -> None:
        """Replies and orders are idempotent, so a task that could not use Slack or the ledger is retried."""
        self._enqueue_lock.wait_until_idle()
        try:
            next_task = run_handler(context, task.callback)
            if next_task is None:
                request_queue.finish_request(self._ledger, context.request.key)
        except Exception as error:
            if self._closed:
                return
            if _is_retryable(error):
                next_task = _prepare_retry(context, task, error)
            elif task.is_error_reply:
                log.error("Could not finish request %s", context.request.key, exc_info=error)
                return
            else:
                text = _report_failure(context, error)
                next_task = replace(context.defer_reply(_send_error, context, text), is_error_reply=True)
        if next_task:
            self._schedule_task(context, next_task)
        else:
            log.info("Answered %s %s of %s", context.request.kind, context.request.key, context.request.user)


def _is_retryable(error: Exception) -> bool:
    """`OperationalError` covers a locked database, a full disk and an I/O error."""
    return isinstance(error, SlackUnavailableError) or (
        isinstance(error, LedgerError) and isinstance(error.__cause__, sqlite3.OperationalError)
    )


def _prepare_retry(context: RequestContext, task: DeferredTask, error: Exception) -> DeferredTask:
    """Return `task` with exponential backoff. The user is told once if the ledger keeps failing."""
    delay = min(max(2 * task.delay_seconds, MIN_RETRY_SECONDS), MAX_RETRY_SECONDS)
    service = "The ledger" if isinstance(error, LedgerError) else "Slack"
    log.warning("%s is unavailable. Request %s is tried again in %g s", service, context.request.key, delay)
    if isinstance(error, LedgerError) and task.delay_seconds < DELAY_NOTICE_SECONDS <= delay:
        context.reply_sender.post_unrecorded(make_notice(LEDGER_UNAVAILABLE_MESSAGE))
    return replace(task, delay_seconds=delay)


def _handle_queued_request(context: RequestContext, item: request_queue.QueuedRequest) -> DeferredTask | None:
    if item.ahead >= MAX_PENDING_PER_USER:
        raise UserError(
            f"You already have {MAX_PENDING_PER_USER} requests waiting. Ask this again once they are done."
        )
    if item.restarts > MAX_RESTARTS:
        raise UserError(
            f"I was restarted {item.restarts} times before I could finish this, and have abandoned it. "
            "If it was a purchase, /budget shows its state."
        )
    return route_request(context)


def _report_failure(context: RequestContext, error: Exception) -> str:
    if isinstance(error, USER_ERRORS):
        return f"{error} {MEMBERS_ONLY_MESSAGE}" if context.has_members_only_worlds else str(error)
    if isinstance(error, SlackRejectedError):
        log.warning("Slack rejected a reply to request %s: %s", context.request.key, error.code)
        if error.code in CHANNEL_ACCESS_ERRORS:
            return "I cannot post that here. Invite me to this channel or let me post in it, and try again."
        return f"Slack rejected my reply ({error.code}). `targetcard doctor` checks the app's set-up."
    log.error("Request %s failed", context.request.key, exc_info=error)
    return (
        f"That failed with {format_error(error)}. Try again, and if it fails again, "
        f"ask the TargetCard operator to look for {context.request.key[:8]} in its log."
    )


def _send_error(context: RequestContext, text: str) -> None:
    """Report an error to the user. If this fails too, the request is finished without a reply."""
    try:
        context.reply_sender.post_ephemeral(make_notice(text))
    except Exception as error:
        if _is_retryable(error):
            raise
        log.error("Could not send the error reply for request %s", context.request.key, exc_info=error)
        if isinstance(error, LedgerError):
            context.reply_sender.post_unrecorded(make_notice(text))
