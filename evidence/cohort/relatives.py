"""Selection of a maximal unrelated set, and kinship files."""

from collections import defaultdict

import numpy as np

from evidence.cohort.samples import UNMATCHED, format_sample_count, map_samples_to_rows, require_overlap
from evidence.cohort.table_join import CohortFiles
from evidence.typing import Bools, Ints

FIRST_ID_COLUMNS, SECOND_ID_COLUMNS = ("IID1", "ID1", "eid1"), ("IID2", "ID2", "eid2")
KINSHIP_COLUMNS = ("Kinship", "kin", "PI_HAT")
"""As KING, plink2, UK Biobank, PC-Relate and PLINK 1 name it. PI_HAT is twice the kinship coefficient."""


def select_unrelated(pairs: Ints, sample_count: int) -> Bools:
    """Return a maximal set that holds no row of `pairs` (pairs, 2). Samples with fewer relatives go first."""
    relatives: dict[int, set[int]] = defaultdict(set)
    for first, second in pairs.tolist():
        if first != second:
            relatives[first].add(second)
            relatives[second].add(first)
    is_kept = np.ones(sample_count, bool)
    for sample in sorted(relatives, key=lambda sample: (len(relatives[sample]), sample)):
        if is_kept[sample]:
            is_kept[list(relatives[sample])] = False
    return is_kept


def format_exclusion_note(is_kept: Bools, min_kinship: float, source: str) -> str:
    count = format_sample_count(int(np.sum(~is_kept)))
    return (
        f"Relatives left out, so that no pair has a kinship of {min_kinship:.3g} or more {source}: {count}."
    )


def exclude_listed_relatives(files: CohortFiles, genotype_rows: Ints) -> Ints:
    """Return a maximal subset of `genotype_rows` that the kinship file, if any, lists as unrelated."""
    section = files.config.relatives
    if not section.exclude:
        files.add_note("`relatives.exclude` is false, so any relatives make the p-values too small.")
        return genotype_rows
    table = files.open_table("relatives", section)
    if table is None:
        return genotype_rows
    first, second, kinship = (
        table.require_column(*names, setting="relatives.file")
        for names in (FIRST_ID_COLUMNS, SECOND_ID_COLUMNS, KINSHIP_COLUMNS)
    )
    min_value = section.min_kinship * (2 if kinship == table.find_column("PI_HAT") else 1)
    dataset_index = map_samples_to_rows(genotype_rows, len(files.samples.ids), "")
    related, has_match = [np.empty((0, 2), np.intp)], False
    for rows in table.iter_batches([first, second, kinship]):
        pairs = np.column_stack([files.samples.locate_rows(rows, column) for column in (first, second)])
        has_match |= bool(np.any(pairs != UNMATCHED))
        pairs = dataset_index[
            pairs[(pairs != UNMATCHED).all(axis=1) & (rows.read_numbers(kinship) >= min_value)]
        ]
        related.append(pairs[(pairs != UNMATCHED).all(axis=1)])
    require_overlap(has_match, table.path.name, "relatives.file")
    is_kept = select_unrelated(np.concatenate(related), len(genotype_rows))
    files.add_note(format_exclusion_note(is_kept, section.min_kinship, f"in {table.path.name}"))
    return genotype_rows[is_kept]
