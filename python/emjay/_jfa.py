"""Joint factor analysis on statistics."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native, _threads
from ._statistics import Statistics, Ubm, native_ubm

Array = NDArray[np.float64]
_NAMES = ("mean", "variance", "v", "u", "d")


@dataclasses.dataclass(frozen=True)
class Posterior:
    """One speaker's factors: y of shape (speaker rank,), x of shape (R, channel rank), and z of shape (C, F).

    `log_likelihood` is the marginal one of the frames, given their alignment; a lower bound, if the posterior is
    factorised. Without second-order sums, it lacks their term, -sum(s / variance) / 2.
    """

    y: Array
    x: Array
    z: Array
    y_covariance: Array
    x_covariance: Array
    xy_covariance: Array
    z_variance: Array
    log_likelihood: float


def _numbered(labels: ArrayLike, stats: Statistics) -> list[int]:
    if np.shape(labels) != (len(stats),):
        raise ValueError(f"{len(stats)} recordings need one label each, not labels of the shape {np.shape(labels)}")
    return list(np.unique(np.asarray(labels), return_inverse=True)[1].tolist())


@dataclasses.dataclass(eq=False)
class Jfa:
    """A frame of speaker s in recording r is mean + v y_s + d z_s + u x_rs + noise, for its component.

    A `speaker_rank` of 0 gives ISV, and a `channel_rank` of 0 as well gives GMM-UBM. d starts as
    sqrt(variance / relevance). `update` names the arrays that `fit` trains, of "mean", "variance", "v", "u" and "d".
    With `exact`, training uses the joint posterior, which is cubic in a speaker's recordings, and not the factorised one.

    The arrays are the model's only state: `mean`, `variance` and `d` of shape (C, F), and `v` and `u` of shape
    (C, F, rank). After `fit`, `objective` has one value an iteration.
    """

    ubm: Ubm | None = dataclasses.field(repr=False)
    speaker_rank: int = 0
    channel_rank: int = 50
    _: dataclasses.KW_ONLY
    relevance: float = 8.0
    iterations: int = 10
    update: Sequence[str] = ("v", "u")
    exact: bool = False
    seed: int = 0
    n_jobs: int | None = None
    mean: Array = dataclasses.field(init=False, repr=False)
    variance: Array = dataclasses.field(init=False, repr=False)
    v: Array = dataclasses.field(init=False, repr=False)
    u: Array = dataclasses.field(init=False, repr=False)
    d: Array = dataclasses.field(init=False, repr=False)
    objective: list[float] = dataclasses.field(init=False, repr=False)

    @classmethod
    def from_arrays(
        cls,
        mean: ArrayLike,
        variance: ArrayLike,
        v: ArrayLike | None = None,
        u: ArrayLike | None = None,
        d: ArrayLike | None = None,
    ) -> Self:
        """A model with these parameters. One that is left out is zero."""
        model, shape = cls(None), np.shape(mean)
        defaults = (mean, variance, np.zeros((*shape, 0)), np.zeros((*shape, 0)), np.zeros(shape))
        for name, given, default in zip(_NAMES, (mean, variance, v, u, d), defaults, strict=True):
            setattr(model, name, np.array(default if given is None else given, np.float64))
        return model._adopt(model._native())

    def _adopt(self, factors: _native.Factors) -> Self:
        self.mean, self.variance, self.v, self.u, self.d = factors.arrays()
        self.speaker_rank, self.channel_rank = self.v.shape[2], self.u.shape[2]
        return self

    def _native(self) -> _native.Factors:
        if not hasattr(self, "mean"):
            raise ValueError("this model has no parameters yet; call fit, or make it with Jfa.from_arrays")
        for name in _NAMES:
            shape, axes = np.shape(getattr(self, name)), "(C, F, rank)" if name in ("v", "u") else "(C, F)"
            if len(shape) != axes.count(",") + 1 or shape[:2] != np.shape(self.mean):
                raise ValueError(f"{name} has the shape {shape}, and needs {axes}, with the C and F of the mean")
        return _native.Factors(len(self.mean), [getattr(self, name) for name in _NAMES])

    def _settings(self, update: Sequence[str]) -> Any:
        if unknown := set(update) - set(_NAMES):
            raise ValueError(f"update may name {', '.join(_NAMES)}, not {', '.join(sorted(unknown))}")
        if min(self.speaker_rank, self.channel_rank, self.iterations) < 0:
            raise ValueError("the ranks and the iterations cannot be negative")
        return dataclasses.replace(self, update=list(update))

    def fit(self, stats: Statistics, labels: ArrayLike) -> Self:
        """Train on recordings and the speaker of each, by maximum likelihood and minimum divergence."""
        if self.ubm is None:
            raise ValueError("training starts from a background model; give one to Jfa")
        arguments = (stats, _numbered(labels, stats), self._settings(self.update), _threads.count(self.n_jobs))
        factors, self.objective = _native.Factors.train(native_ubm(self.ubm), *arguments)
        return self._adopt(factors)

    def adapt(
        self, stats: Statistics, labels: ArrayLike, weight: float = 1.0, update: Sequence[str] | None = None
    ) -> Self:
        """A new model, from one minimum-divergence step in which the new speakers have the share `weight`.

        By default it updates the mean, what `fit` trains, and the variance if `stats` has second-order sums.
        """
        if update is None:
            update = [name for name in ("mean", "variance", *self.update) if name != "variance" or stats.s is not None]
        arguments = (stats, _numbered(labels, stats), self._settings(update), weight, _threads.count(self.n_jobs))
        return copy.copy(self)._adopt(self._native().adapted(*arguments))

    def target(self, stats: Statistics) -> Self:
        """The model of one speaker: its mean, v and d are the mean and the spread of that speaker's exact posterior."""
        exact = copy.copy(self)
        exact.exact = True
        return exact.adapt(stats, np.zeros(len(stats)), update=("mean", "v", "d"))

    def posterior(self, stats: Statistics, *, exact: bool = True) -> Posterior:
        """The posterior of one speaker, who speaks in all the recordings."""
        return Posterior(**self._native().posterior(stats, exact, _threads.count(self.n_jobs)))

    def score(
        self, enrolment: Statistics, tests: Statistics, labels: ArrayLike | None = None, *, ratio: bool = False
    ) -> Array:
        """Linear scores or, with `ratio`, exact log-likelihood ratios, of shape (speakers, tests).

        The speakers are the sorted `labels` of the enrolment recordings. Without labels, there is one.
        """
        numbers = _numbered(np.zeros(len(enrolment)) if labels is None else labels, enrolment)
        both = Statistics(np.concatenate([enrolment.n, tests.n]), np.concatenate([enrolment.f, tests.f]))
        scores = self._native().scores(both, numbers, ratio, _threads.count(self.n_jobs))
        return np.array(scores).reshape(-1, len(tests))
