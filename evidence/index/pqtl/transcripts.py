"""Per-protein transcript statistics. Transcript values are streamed, not stored."""

import numpy as np

from evidence.cohort.protocols import Assays
from evidence.index.assay_matrices import find_skip_reasons, standardise_rows
from evidence.index.model import NO_LEAD, Transcripts
from evidence.index.pqtl.complete_case import CompleteCases
from evidence.index.pqtl.moments import AdjustedVariants
from evidence.index.pqtl.ols import AssociationTester, estimate_slope
from evidence.index.pqtl.residuals import residualise_rows
from evidence.parallel import map_in_threads, split_rows
from evidence.progress import Progress
from evidence.typing import Floats, Ints


def summarise_transcripts(
    assays: Assays,
    proteins: list[str],
    tester: AssociationTester,
    leads: Ints,
    min_samples: int,
    progress: Progress,
) -> Transcripts:
    """A transcript that is constant, or has fewer than `min_samples` values, counts as absent."""
    protein_rows = _match_proteins(assays.names, proteins)
    names = [""] * len(proteins)
    correlation, beta, se = np.full((3, len(proteins)), np.nan)
    n_both, n = np.zeros((2, len(proteins)), np.int64)

    def summarise_block(block: slice) -> None:
        values, scales = standardise_rows(assays.read_block(block.start, block.stop))
        residuals, cases = residualise_rows(values, tester.residuals.basis)
        for row, (protein, reason) in enumerate(
            zip(protein_rows[block], find_skip_reasons(scales, min_samples), strict=True)
        ):
            if protein is None or reason or not residuals[row].any():
                continue
            names[protein], n[protein] = assays.names[block.start + row], cases[row].n
            correlation[protein], n_both[protein] = _correlate_residuals(
                tester, protein, values[row], residuals[row]
            )
            if leads[protein] != NO_LEAD:
                beta[protein], se[protein] = _estimate_lead_effect(
                    tester, leads[protein], residuals[row], cases[row]
                )

    blocks = split_rows(len(protein_rows), tester.genotypes.sample_count)
    list(map_in_threads(summarise_block, blocks, progress, "Reading transcripts"))
    correlation[n_both < min_samples] = np.nan
    return Transcripts(np.array(names), correlation, n_both, beta, se, n)


def _match_proteins(transcripts: list[str], proteins: list[str]) -> list[int | None]:
    """Each transcript's protein: TRANS_0123 has PROT_0123, and others one of the same name, in any case."""
    unmatched = {name.upper().removeprefix("PROT_"): row for row, name in enumerate(proteins)}
    return [
        unmatched.pop(name.upper().removeprefix("TRANS_").removeprefix("PROT_"), None) for name in transcripts
    ]


def _correlate_residuals(
    tester: AssociationTester, protein: int, values: Floats, residual: Floats
) -> tuple[float, int]:
    table = tester.residuals
    both = ~np.isnan(values + table.values.read_row(protein))
    transcript, protein_residual = residual * both, table.matrix.read_row(protein) * both
    lengths = np.sqrt(float(transcript @ transcript) * float(protein_residual @ protein_residual))
    return (float(transcript @ protein_residual) / lengths if lengths else np.nan), int(
        np.count_nonzero(both)
    )


def _estimate_lead_effect(
    tester: AssociationTester, variant: int, residual: Floats, cases: CompleteCases
) -> tuple[float, float]:
    rows = np.array([variant])
    centred = tester.genotypes.read_centred(rows)
    adjusted = AdjustedVariants(tester.moments, rows, centred.take(cases.subset, axis=1), cases)
    beta, se = estimate_slope(centred @ residual, adjusted.squares, float(residual @ residual), cases.df)
    return beta[0], se[0]
