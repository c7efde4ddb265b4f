"""Named random streams."""

import hashlib
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class RandomStreams:
    """Returns a generator that depends only on the seed and the stream's name.

    Streams are independent of call order and threads. Renaming a stream changes every world's bytes.
    """

    seed: int

    def __call__(self, *name: str | int) -> np.random.Generator:
        label = "/".join(map(str, (self.seed, *name)))
        return np.random.Generator(np.random.SFC64(int.from_bytes(hashlib.sha256(label.encode()).digest())))
