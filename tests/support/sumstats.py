"""Write summary-statistics files, and run the commands on them."""

import json

import numpy as np
import pandas as pd
from click.testing import CliRunner

from bot.cli.main import main
from tests.support.reference import load_cases


def write(path, columns, separator="\t"):
    pd.DataFrame(columns).to_csv(path, sep=separator, index=False, na_rep="NA")
    return path


def write_ld(path, names, matrix):
    pd.DataFrame(matrix, index=names, columns=names).to_csv(path)
    return path


def mr_columns(name, family="mr"):
    inputs = dict(load_cases(family)[name]["inputs"])
    inputs.pop("rho", None)
    return {"variant": [f"rs{at + 1}" for at in range(len(inputs["bx"]))], **inputs}


def trait_columns(trait):
    return {"variant": trait["snp"], "beta": np.array(trait["beta"]), "se": np.sqrt(trait["varbeta"])}


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def report(*arguments):
    """The JSON of a command that must succeed, with and without --json."""
    assert (text := run(*arguments)).exit_code == 0, text.output
    return json.loads(run(*arguments, "--json").stdout)


def refusal(*arguments):
    result = run(*arguments)
    assert result.exit_code != 0 and not result.stdout
    return result.stderr


def reasons(result):
    return {each["variant"]: each["reason"] for each in result["dropped"]}
