"""Audio files, and features of their samples. Samples are mono, with a full scale of 1."""

from __future__ import annotations

import json
import os
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native, _threads

__all__ = ["features", "mfcc", "read", "resample"]


def as_samples(samples: ArrayLike) -> NDArray[np.float32]:
    """Mono float32 samples. Integers of 8 to 32 bits are scaled by the range of their type."""
    array = np.asarray(samples)
    if array.ndim != 1:
        raise ValueError(f"samples must have one axis, not the shape {array.shape}; choose a channel")
    if array.dtype.kind in "iu" and array.itemsize <= 4:
        half = np.float32(2.0 ** (8 * array.itemsize - 1))
        return array.astype(np.float32) / half - np.float32(array.dtype.kind == "u")
    if array.dtype.kind != "f":
        raise ValueError(f"samples of the type {array.dtype} have no full scale; give floats between -1 and 1")
    return np.require(array, np.float32, ["C", "A"])


def read(path: str | os.PathLike[str], channel: int | None = None) -> tuple[NDArray[np.float32], int]:
    """The samples of one channel, counted from 0, or else of the mean of all; and their rate in Hz."""
    return _native.read_audio(path, channel)


def resample(samples: ArrayLike, rate: int, to: int) -> NDArray[np.float32]:
    """The samples at another rate, without delay."""
    return _native.resample(as_samples(samples), rate, to)


def mfcc(
    samples: ArrayLike,
    rate: int,
    *,
    cepstra: int = 13,
    bands: int = 23,
    low: float = 20.0,
    high: float = 0.0,
    lifter: float = 22.0,
    energy: bool = True,
    length: float = 25.0,
    shift: float = 10.0,
    preemphasis: float = 0.97,
    remove_offset: bool = True,
    window: Literal["povey", "hamming"] = "povey",
    scale: Literal["mel", "linear"] = "mel",
    n_jobs: int | None = None,
) -> NDArray[np.float32]:
    """Cepstra of shape (frames, cepstra), as Kaldi's `compute-mfcc-feats --dither=0` gives them at this rate.

    `low` and `high` bound the bands in Hz; a `high` of zero or less counts back from half the rate. `length` and
    `shift` are in milliseconds. With `energy`, the frame's log energy replaces the zeroth cepstrum.
    """
    framing = {"sample_rate": rate, "length": length, "shift": shift, "preemphasis": preemphasis}
    options: dict[str, object] = {
        "scale": scale,
        "bands": bands,
        "low": low,
        "high": high,
        "cepstra": cepstra,
        "lifter": lifter,
    }
    options |= {"energy": energy, "framing": {**framing, "remove_offset": remove_offset, "window": window}}
    text = json.dumps(options, default=lambda number: number.item())
    return _native.mfcc(as_samples(samples), rate, text, _threads.count(n_jobs))


def features(samples: ArrayLike, rate: int, *, subtract_mean: bool = True) -> NDArray[np.float32]:
    """The verifier's own features: 20 cepstra at 16 kHz with deltas and double deltas, for the frames that hold speech.

    Without `subtract_mean`, only the log energy loses its mean. Silence raises ValueError.
    """
    return _native.features(as_samples(samples), rate, int(subtract_mean))
