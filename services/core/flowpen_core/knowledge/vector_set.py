"""A base's vectors in memory, at a little over one byte for each number.

A search first compares one bit for each dimension, which says on which side of the average it
lies. That gives a short list, whose cosines are then worked out from the bytes. Nothing is trained,
so a change to the base costs one pass over the rest.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from flowpen_core.knowledge.ranking import Floats, best

_BLOCK = 2048
"""So many rows at a time stay in the processor's cache."""
_SHORT_LIST = 512
_SAMPLED_EVERY = 13
_FEWEST_DIMENSIONS = 256
"""With fewer, bits tell too little, and all rows are scored."""

Rows = NDArray[np.intp]


class Quantised(NamedTuple):
    codes: NDArray[np.int8]
    scales: Floats

    @classmethod
    def of(cls, vectors: Floats) -> Self:
        scales = np.abs(vectors).max(axis=1, initial=np.finfo(np.float32).eps) / 127
        return cls(np.rint(vectors / scales[:, None]).astype(np.int8), scales)

    def take(self, rows: Rows | slice) -> "Quantised":
        return Quantised(self.codes[rows], self.scales[rows])

    def floats(self) -> Floats:
        return self.codes * self.scales[:, None]


class VectorSet:
    def __init__(self, vectors: Quantised) -> None:
        self.vectors = vectors
        self._count, self._dimensions = vectors.codes.shape
        blocks = [vectors.take(slice(at, at + _BLOCK)) for at in range(0, self._count, _BLOCK)]
        self._centre = np.sum([each.floats().sum(axis=0) for each in blocks], axis=0) / self._count
        # One row for each 64 bits, so that comparing runs along memory.
        self._signs = np.concatenate([self._signs_of(each.floats()) for each in blocks]).T.copy()

    @property
    def nbytes(self) -> int:
        return self.vectors.codes.nbytes + self.vectors.scales.nbytes + self._signs.nbytes

    def nearest(self, vector: Floats, count: int) -> tuple[Rows, Floats]:
        rows = self._short_list(vector, max(count, _SHORT_LIST, self._count // 150))
        found = best(cosines := self.cosines(vector, rows), count)
        return rows[found], cosines[found]

    def cosines(self, vector: Floats, rows: Rows) -> Floats:
        products = np.empty(len(rows), np.float32)
        for at in range(0, len(rows), _BLOCK):
            codes = self.vectors.codes.take(rows[at : at + _BLOCK], axis=0)
            np.vecdot(codes.astype(np.float32), vector, out=products[at : at + _BLOCK])
        return products * self.vectors.scales[rows]

    def _short_list(self, vector: Floats, length: int) -> Rows:
        if self._count <= 2 * length or self._dimensions < _FEWEST_DIMENSIONS:
            return np.arange(self._count)
        distances, unlike = np.zeros(self._count, np.uint16), np.empty(self._count, np.uint64)
        for words, wanted in zip(self._signs, self._signs_of(vector[None])[0], strict=True):
            distances += np.bitwise_count(np.bitwise_xor(words, wanted, out=unlike))
        # A sample tells about where to cut, in a fraction of the time.
        counts = np.bincount(distances[::_SAMPLED_EVERY]).cumsum()
        limit = int(np.searchsorted(counts, length / _SAMPLED_EVERY))
        while len(rows := np.flatnonzero(distances <= limit)) < length:
            limit += 1
        return rows

    def _signs_of(self, vectors: Floats) -> NDArray[np.uint64]:
        bits = np.zeros((len(vectors), -(-self._dimensions // 64) * 64), np.bool_)
        np.greater(vectors, self._centre, out=bits[:, : self._dimensions])
        return np.packbits(bits, axis=1).view(np.uint64)
