"""Writes the ground truth, which only the lab, the scorer and the audit may read."""

import hashlib
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from worlds.arrays import compute_correlation, write_npz
from worlds.key import (
    KEY_FILE,
    MECHANISMS,
    SEVERITY_FILE,
    AnswerKey,
    Decoy,
    Driver,
    MetaboliteSource,
    Pair,
    Surrogate,
)
from worlds.model.proteome import format_protein_name
from worlds.model.simulation import WorldSimulation
from worlds.release.tables import format_metabolite_name


def write_ground_truth(
    simulation: WorldSimulation, naive_phenotype: np.ndarray, release: Path, sealed: Path
) -> None:
    scored = simulation.imaged & (simulation.streams("scored").random(len(simulation.cohort)) < 0.5)
    severity = {"severity": simulation.severity, "late_severity": simulation.late_severity}
    write_npz(sealed / SEVERITY_FILE, {"ids": simulation.cohort.ids, "scored": scored} | severity)
    simulation.equations.save(sealed)
    naive = (
        abs(compute_correlation(naive_phenotype[scored], simulation.severity[scored]))
        if scored.sum() > 2
        else None
    )
    key = _build_answer_key(simulation, compute_content_hash(release), naive)
    (sealed / KEY_FILE).write_bytes(key.model_dump_json(indent=1).encode())


def compute_content_hash(release: Path) -> str:
    digest = hashlib.sha256()
    for name in sorted(path.relative_to(release).as_posix() for path in release.rglob("*.*")):
        with (release / name).open("rb") as file:
            digest.update(name.encode() + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def _build_answer_key(simulation: WorldSimulation, digest: str, naive_correlation: float | None) -> AnswerKey:
    design, equations = simulation.design, simulation.equations
    drivers = [
        Driver(
            **_describe_instrument(simulation, driver.protein),
            weight=weight,
            late_weight=driver.late_weight,
            direction="inhibit" if driver.late_weight > 0 else "activate",
            masked=driver.masked,
        )
        for driver, weight in zip(design.drivers, equations.weights, strict=False)
    ]
    decoys = [
        Decoy(
            **_describe_instrument(simulation, decoy.protein),
            trap=decoy.trap,
            mechanism=MECHANISMS[decoy.trap],
            route=decoy.route,
            strength=decoy.strength,
        )
        for decoy in design.scenarios
        if decoy.trap in MECHANISMS
    ]
    surrogates = (
        Surrogate(
            **_describe_instrument(simulation, surrogate.protein),
            reach="shape" if surrogate.route == "shape" else "whole_scan",
            scan_effect=surrogate.strength,
            log_hazard=equations.harms[-1],
        )
        for surrogate in design.find_scenarios("T8")
    )
    return AnswerKey(
        software_version=version("targetcard"),
        content_hash=digest,
        settings=simulation.settings,
        drivers={driver.protein: driver for driver in drivers},
        pairs=[
            Pair(
                kind=driver.pair,
                causal=format_protein_name(driver.protein),
                twin=format_protein_name(driver.twin),
            )
            for driver in design.drivers
            if driver.pair and driver.twin is not None
        ],
        decoys={decoy.protein: decoy for decoy in decoys},
        surrogate=next(surrogates, None),
        metabolites={
            format_metabolite_name(index): MetaboliteSource(
                protein=format_protein_name(link.protein),
                role="carrier" if link.mediated_fraction else "bystander",
            )
            for index, link in sorted(simulation.metabolite_links.items())
        },
        cis_variants={
            format_protein_name(n): simulation.genome.names[p.cis] for n, p in enumerate(design.proteins)
        },
        naive_correlation=naive_correlation,
    )


def _describe_instrument(simulation: WorldSimulation, protein: int) -> dict[str, Any]:
    cis = simulation.design.proteins[protein].cis
    return {
        "protein": format_protein_name(protein),
        "cis_variant": simulation.genome.names[cis],
        "instrument_r2": compute_correlation(
            simulation.genome.standardise_dosage(cis), simulation.simulate_protein(protein)
        )
        ** 2,
    }
