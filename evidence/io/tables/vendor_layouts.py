"""Olink's wide export and SomaScan's ADAT: matrices under several rows of assay metadata."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from evidence.errors import InputError
from evidence.io.tables.csv_dialect import CsvDialect, open_decompressed

MAX_LINE_BYTES = 4 << 20
MAX_OLINK_HEADER_LINES, MAX_ADAT_HEADER_LINES = 8, 2000
OLINK_ID_ROW = re.compile(r'(?i)"?Olink ?ID"?([,;\t]) *"?OID\d')
CONTROL_ASSAY = re.compile(
    r"(?i)(inc(ubation)?|amp(lification)?|ext(ension)?|det(ection)?)[ _](control|ctrl)"
)


@dataclass(frozen=True)
class VendorLayout:
    """`aliases` has a key per assay column. `flag_columns` gives the sample QC column of an assay's panel."""

    dialect: CsvDialect
    aliases: dict[str, list[str]]
    flag_columns: dict[str, str]
    is_log_scale: bool


def detect_vendor_layout(path: Path) -> VendorLayout | None:
    lines = _read_lines(path, MAX_OLINK_HEADER_LINES)
    if any(text.startswith("^HEADER") for text, _ in lines):
        return _parse_adat(path)
    for index, (text, _) in enumerate(lines):
        if match := OLINK_ID_ROW.match(text):
            return _parse_olink(lines[: index + 1], match[1])
    return None


def name_assays(labels: list[list[str]]) -> list[str]:
    """Name each assay by its first label, suffixed with its second if the first is empty or repeated."""
    counts = Counter(label[0] for label in labels)
    return [name if name and counts[name] == 1 else f"{name}_{code}".lstrip("_") for name, code, *_ in labels]


def _read_lines(
    path: Path, line_count: int, is_last: Callable[[int, str], bool] = lambda index, text: False
) -> list[tuple[str, int]]:
    """Return up to `line_count` lines with their end offsets, stopping at one that satisfies `is_last`."""
    lines: list[tuple[str, int]] = []
    end = 0
    # In Latin-1 with no newline translation, the length of a line is its size in bytes.
    with io.TextIOWrapper(io.BufferedReader(open_decompressed(path)), "latin-1", newline="") as stream:
        while len(lines) < line_count and (line := stream.readline(MAX_LINE_BYTES)):
            end += len(line)
            lines.append((line.encode("latin-1").decode("utf-8-sig", errors="replace").rstrip("\r\n"), end))
            if is_last(len(lines) - 1, lines[-1][0]):
                break
    return lines


def _parse_olink(lines: list[tuple[str, int]], separator: str) -> VendorLayout:
    cells = csv.reader((text for text, _ in lines), delimiter=separator, skipinitialspace=True)
    rows = {row[0].casefold().replace(" ", ""): row for row in cells if row}
    codes = rows["olinkid"]
    assays, panels, accessions = (
        [*rows.get(key, []), *[""] * len(codes)] for key in ("assay", "panel", "uniprotid")
    )
    labels = {
        index: [assays[index], code, accessions[index]]
        for index, code in enumerate(codes)
        if code.startswith("OID") and not CONTROL_ASSAY.match(assays[index])
    }
    names = dict(zip(labels, name_assays(list(labels.values())), strict=True))
    flags = {panels[index]: index for index, name in enumerate(assays) if name.casefold() == "qc warning"}
    header = {0: "SampleID"} | names | {index: f"QC Warning {index}" for index in flags.values()}
    return VendorLayout(
        CsvDialect(separator, [header.get(index, "") for index in range(len(codes))], lines[-1][1], None),
        {names[index]: label for index, label in labels.items()},
        {name: header[flags[panels[index]]] for index, name in names.items() if panels[index] in flags},
        is_log_scale=True,
    )


def _parse_adat(path: Path) -> VendorLayout:
    """Assay metadata rows are indented past the sample columns, whose header follows them."""
    start = len(_read_lines(path, MAX_ADAT_HEADER_LINES, lambda _, text: text.startswith("^TABLE_BEGIN")))
    lines = _read_lines(
        path, start + MAX_ADAT_HEADER_LINES, lambda index, text: index >= start and text[:1] != "\t"
    )
    rows = [text.lstrip("\t").split("\t") for text, _ in lines[start:-1]]
    metadata = {key: values for key, *values in rows}
    if "SeqId" not in metadata or len({len(values) for values in metadata.values()}) > 1:
        raise InputError(f"{path.name} is not a complete ADAT file. Copy or export it again.")
    assays = [dict(zip(metadata, values, strict=True)) for values in zip(*metadata.values(), strict=True)]
    labels = {
        index: [assay.get(key, "") for key in ("EntrezGeneSymbol", "SeqId", "UniProt", "Target")]
        for index, assay in enumerate(assays)
        if assay.get("Type", "Protein") == "Protein" and assay.get("Organism", "Human") == "Human"
    }
    names = dict(zip(labels, name_assays(list(labels.values())), strict=True))
    header = [
        *lines[-1][0].rstrip("\t").split("\t"),
        "",
        *(names.get(index, "") for index in range(len(assays))),
    ]
    aliases = {names[index]: label for index, label in labels.items()}
    return VendorLayout(CsvDialect("\t", header, lines[-1][1], "."), aliases, {}, is_log_scale=False)
