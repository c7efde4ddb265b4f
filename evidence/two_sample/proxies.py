"""Finds a proxy in the outcome study for an instrument that it lacks."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from evidence.genomics.associations import Associations, ExclusionLog
from evidence.genomics.regions import Region
from evidence.io.ld_reference import LdReference

MIN_PROXY_R2 = 0.8
PROXY_WINDOW = 250_000
MAX_PROXY_CANDIDATES = 1000


@dataclass(frozen=True)
class Proxy:
    """`beta` and `se` are the proxy's outcome effect, for the allele linked to the instrument's effect
    allele.
    """

    variant: str
    r2: float
    beta: float
    se: float


def find_proxy(
    instrument: Associations, read_outcome: Callable[[Region], Associations], reference: LdReference
) -> Proxy | None:
    """Return the outcome variant in strongest signed LD with `instrument`, which has one located row."""
    position, log = int(instrument.position[0]), ExclusionLog()
    nearby = read_outcome(Region(str(instrument.chromosome[0]), position, position).expand(PROXY_WINDOW))
    if len({instrument.build, nearby.build} - {None}) > 1:
        return None
    nearby = nearby.select(np.argsort(np.abs(nearby.position - position))[:MAX_PROXY_CANDIDATES])
    ld = reference.get_ld(Associations.concatenate([instrument, nearby]), log)
    if not ld.is_signed or len(ld.indices) < 2 or ld.indices[0] != 0:
        return None
    best = int(np.abs(ld.r[0, 1:]).argmax()) + 1
    r, row = float(ld.r[0, best]), ld.indices[best] - 1
    if r**2 < MIN_PROXY_R2:
        return None
    return Proxy(str(nearby.variant[row]), r**2, float(np.sign(r) * nearby.beta[row]), float(nearby.se[row]))
