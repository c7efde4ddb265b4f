"""The `targetcard` command."""

import errno
import gc
from typing import Any

import click

from bot.cli import (
    arena,
    campaign,
    cards,
    cohorts,
    experiments,
    figures,
    imaging_qc,
    pqtl_scan,
    prose,
    replays,
    slack,
    summary_statistics,
    worlds,
)
from bot.errors import USER_ERRORS


class ErrorHandlingGroup(click.Group):
    """Prints a user error as one message, with no traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except USER_ERRORS as error:
            raise click.ClickException(str(error)) from error
        except OSError as error:
            if error.errno in (None, errno.EPIPE):  # click exits quietly on a broken pipe
                raise
            if error.filename is None:
                raise click.ClickException(f"A read or write failed: {error.strerror}.") from error
            raise click.ClickException(f"Cannot use {error.filename}: {error.strerror}.") from error


@click.group(cls=ErrorHandlingGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="targetcard")
def main() -> None:
    """Does this protein cause the disease, and what should a drug do to it?

    Start with `targetcard demo`.
    """
    # Imports and screens allocate many long-lived objects, which the default threshold rescans too often.
    gc.set_threshold(200_000)


COMMANDS: list[click.Command] = [
    cards.run_demo,
    cards.build_index,
    cards.show_card,
    cards.show_screen,
    cards.show_ledger,
    campaign.start_campaign,
    worlds.world_group,
    worlds.score_submission,
    arena.evaluate,
    arena.export_harbor_task,
    experiments.order_experiment,
    experiments.show_budget,
    figures.draw_figures,
    pqtl_scan.run_pqtl_scan,
    imaging_qc.draw_imaging_qc,
    slack.serve_app,
    slack.run_doctor,
    slack.print_manifest,
    summary_statistics.mr,
    summary_statistics.coloc,
    prose.check_prose,
    replays.export_bundle,
    replays.replay_bundle,
    replays.remake_examples,
]
for command in COMMANDS:
    main.add_command(command)
worlds.world_group.add_command(cohorts.add_world)
worlds.world_group.add_command(cohorts.check_world)
