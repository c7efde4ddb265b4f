"""`mr` and `coloc`: the estimators on files of summary statistics."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from bot.cli.console import json_option, print_json

if TYPE_CHECKING:
    from evidence.two_sample.commands.inputs import CommandInputs


class Positive(click.FloatRange):
    """Unlike a plain range, refuses `nan`."""

    def __init__(self, maximum: float) -> None:
        super().__init__(min=0, max=maximum, min_open=True)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        if math.isnan(number):
            self.fail(f"{value} is not a number.", param, ctx)
        return number


FILE = click.Path(path_type=Path)
PROBABILITY = Positive(1)

FILE_NUMBER_HELP = "Prefix N: for the Nth file, as in 2:"
INPUT_OPTIONS = (
    click.option("--ld", type=FILE, help="A matrix of signed r, or a PLINK or VCF reference panel."),
    click.option("--ld-variants", type=FILE, help="The matrix's variants: a .bim, a list of ids or a table."),
    click.option("--ld-allele", metavar="COLUMN", help="The column of --ld-variants whose allele r counts."),
    click.option(
        "--same-strand",
        is_flag=True,
        help="The files are on one strand, so A/T and C/G variants can be kept.",
    ),
    click.option("--chain", type=FILE, help="A UCSC chain file, for files in different genome builds."),
    click.option(
        "--trait", multiple=True, metavar="[N:]NAME", help=f"The trait to read. {FILE_NUMBER_HELP}CAD."
    ),
    click.option(
        "--column",
        multiple=True,
        metavar="[N:]ROLE=HEADER",
        help=f"The role of a column. {FILE_NUMBER_HELP}effect_allele=A2.",
    ),
    click.option(
        "--build", multiple=True, metavar="[N:]BUILD", help=f"A genome build. {FILE_NUMBER_HELP}GRCh37."
    ),
    click.option(
        "--case-fraction",
        multiple=True,
        metavar="[N:]FRACTION",
        help="Convert a linear model's effects on a binary trait to log odds. For the last file, without N:.",
    ),
)
n_option = click.option(
    "--n", type=click.IntRange(4, 10**10), nargs=2, metavar="A B", help="The two traits' sample sizes."
)


def add_input_options[F: Callable[..., Any]](command: F) -> F:
    for option in reversed(INPUT_OPTIONS):
        command = option(command)
    return command


def pop_inputs(paths: Sequence[Path], options: dict[str, Any]) -> CommandInputs:
    """Remove the values of `INPUT_OPTIONS` from `options`, and return them with `paths`."""
    from evidence.genomics.builds import parse_build
    from evidence.io.summary_statistics import ReadOptions
    from evidence.two_sample.commands.inputs import CommandInputs

    def pop_by_file(name: str, default_index: int = 0) -> Iterator[tuple[int, str]]:
        for text in options.pop(name):
            prefix = re.match(r"(\d{1,2}):", text)
            index = int(prefix[1]) - 1 if prefix else default_index
            if not 0 <= index < len(paths):
                raise click.BadParameter(f"{text} names no file: N is from 1 to {len(paths)}.")
            yield index, text[prefix.end() :] if prefix else text

    traits = dict(pop_by_file("trait"))
    builds = {index: parse_build(text) for index, text in pop_by_file("build")}
    columns: list[dict[str, str]] = [{} for _ in paths]
    for index, text in pop_by_file("column"):
        role, separator, header = text.partition("=")
        if not separator:
            raise click.BadParameter(f"Write --column as ROLE=HEADER, not {text}.")
        columns[index][role] = header
    return CommandInputs(
        paths,
        read_options={
            index: ReadOptions(columns[index], traits.get(index), builds.get(index))
            for index in range(len(paths))
        },
        case_fractions={
            index: PROBABILITY.convert(text, None, None)
            for index, text in pop_by_file("case_fraction", len(paths) - 1)
        },
        same_strand=options.pop("same_strand"),
        chain_path=options.pop("chain"),
        ld_path=options.pop("ld"),
        ld_variants_path=options.pop("ld_variants"),
        ld_allele_column=options.pop("ld_allele"),
    )


@click.command()
@click.argument("files", type=FILE, nargs=-1, required=True, metavar="TABLE | EXPOSURE... OUTCOME")
@click.option(
    "--model",
    type=click.Choice(["random", "fixed"]),
    default="random",
    show_default=True,
    help="Of IVW. Random effects never give a smaller SE than fixed.",
)
@n_option
@click.option(
    "--p", type=PROBABILITY, default=5e-8, show_default=True, help="Instruments of a GWAS pass this."
)
@click.option(
    "--clump-kb",
    type=click.IntRange(min=0),
    default=10_000,
    show_default=True,
    help="Without --ld, keep a GWAS's strongest variant within this distance. 0 keeps all.",
)
@add_input_options
@json_option
def mr(files: tuple[Path, ...], as_json: bool, **options: Any) -> None:
    """Mendelian randomisation from summary statistics.

    TABLE has the columns variant, bx, bxse, by and byse, already aligned, or those of TwoSampleMR. Or give
    ordinary GWAS files with alleles, the outcome's last. Several exposures give multivariable MR.
    """
    from cards.render.sumstats_text import format_mr_report
    from evidence.two_sample.commands.mr import MrOptions, run_mr

    is_one_table = len(files) == 1
    inputs = pop_inputs(files * 2 if is_one_table else files, options)
    report = run_mr(inputs, MrOptions(is_one_table=is_one_table, **options))
    if as_json:
        print_json(report)
    else:
        click.echo(format_mr_report(report))


@click.command()
@click.argument("first", type=FILE)
@click.argument("second", type=FILE)
@click.option(
    "--sdy",
    type=Positive(1e30),
    nargs=2,
    metavar="A B",
    help="Each trait's SD. By default it is estimated from frequencies and n, or else taken as 1.",
)
@click.option(
    "--case-control",
    type=click.Choice(["first", "second", "both"]),
    help="Whose effects are log odds ratios. Odds ratios are recognised without this.",
)
@click.option("--p1", type=PROBABILITY, default=1e-4, show_default=True, help="Prior: causal for the first.")
@click.option("--p2", type=PROBABILITY, default=1e-4, show_default=True, help="Prior: causal for the second.")
@click.option("--p12", type=PROBABILITY, help="Prior: causal for both.  [default: 1e-5; fine-mapped, 5e-6]")
@click.option("--region", metavar="CHR:START-END", help="The locus, if the first file holds more.")
@click.option(
    "--panel-size",
    type=click.IntRange(min=10),
    metavar="N",
    help="If --ld is from a reference panel, its sample count. Its sampling error is then allowed for.",
)
@n_option
@add_input_options
@json_option
def coloc(first: Path, second: Path, case_control: str | None, as_json: bool, **options: Any) -> None:
    """Do two traits share a causal variant in a region?

    Each table has the columns variant, beta and se, or is an ordinary GWAS file. With --ld, each trait is
    also fine-mapped, which allows for several signals.
    """
    from cards.render.sumstats_text import format_coloc_report
    from evidence.two_sample.commands.coloc import ColocOptions, run_coloc

    binary = (case_control in ("first", "both"), case_control in ("second", "both"))
    inputs = pop_inputs((first, second), options)
    report = run_coloc(inputs, ColocOptions(case_control=binary, **options))
    if as_json:
        print_json(report)
    else:
        click.echo(format_coloc_report(report))
