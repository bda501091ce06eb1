"""What alignment to a background model keeps of each recording."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native, _threads


class Ubm(Protocol):
    """A fitted GaussianMixture with diagonal covariances, emjay's or scikit-learn's."""

    covariance_type: str
    weights_: Any
    means_: Any
    precisions_cholesky_: Any


def native_ubm(ubm: Ubm) -> _native.Mixture:
    """The background model, for a native call."""
    if not hasattr(ubm, "precisions_cholesky_"):
        raise ValueError("the background model is not fitted; give a fitted GaussianMixture with diagonal covariances")
    return _native.Mixture(ubm.covariance_type, ubm.weights_, ubm.means_, ubm.precisions_cholesky_)


class Statistics:
    """Sums over the frames x of R recordings, weighted by the posteriors of C components, and not centred.

    `n` is the sum of the posteriors, of shape (R, C). `f` and the optional `s` are the weighted sums of x and of x
    squared, of shape (R, C, F). Models compute in float32 if `f` has that type, and otherwise in float64.
    """

    def __init__(self, n: ArrayLike, f: ArrayLike, s: ArrayLike | None = None) -> None:
        dtype = np.float32 if np.asarray(f).dtype == np.float32 else np.float64
        self.n: NDArray[Any] = np.require(n, dtype, ["C", "A"])
        self.f: NDArray[Any] = np.require(f, dtype, ["C", "A"])
        self.s: NDArray[Any] | None = None if s is None else np.require(s, dtype, ["C", "A"])
        second = self.f.shape if self.s is None else self.s.shape
        if self.f.ndim != 3 or 0 in self.f.shape or self.n.shape != self.f.shape[:2] or second != self.f.shape:
            shapes = f"{self.n.shape}, {self.f.shape} and {second}"
            raise ValueError(f"n, f and s need the shapes (R, C), (R, C, F) and (R, C, F), not {shapes}")

    def __len__(self) -> int:
        return len(self.n)

    def __getitem__(self, recordings: int | slice | ArrayLike) -> Statistics:
        """Some of the recordings, or one."""
        chosen: Any = [recordings] if isinstance(recordings, int | np.integer) else recordings
        return Statistics(self.n[chosen], self.f[chosen], None if self.s is None else self.s[chosen])

    def __repr__(self) -> str:
        return "<Statistics of {} recordings, {} components and {} features>".format(*self.f.shape)


def statistics(
    ubm: Ubm, recordings: Iterable[ArrayLike], *, second: bool = True, hard: bool = False, n_jobs: int | None = None
) -> Statistics:
    """Align each recording's frames, of shape (frames, F), to a background model.

    Without `second`, `s` is left out: only the likelihood's value and the training of variances need it. With `hard`,
    each frame goes wholly to its most probable component.
    """
    mixture, shape = native_ubm(ubm), np.shape(ubm.means_)
    frames = [np.asarray(recording) for recording in recordings]
    for number, recording in enumerate(frames):
        if recording.shape[1:] != shape[1:]:
            raise ValueError(f"recording {number} has the shape {recording.shape}, and needs (frames, {shape[1]})")
    dtype = np.float32 if all(recording.dtype == np.float32 for recording in frames) else np.float64
    n, f = np.empty((len(frames), shape[0]), dtype), np.empty((len(frames), *shape), dtype)
    out = Statistics(n, f, np.empty_like(f) if second else None)
    frames = [np.require(recording, dtype, ["C", "A"]) for recording in frames]
    _native.align(mixture, frames, (out.n, out.f, out.s), hard, _threads.count(n_jobs))
    return out
