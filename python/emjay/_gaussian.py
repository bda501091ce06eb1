"""The Gaussian mixture."""

from __future__ import annotations

import math
from numbers import Real
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn import mixture
from sklearn.utils._param_validation import Interval, StrOptions

from . import _native
from ._estimator import THREAD_CONSTRAINTS, Floats, NativeMixture, row_weights, total_weight


class GaussianMixture(NativeMixture, mixture.GaussianMixture):  # type: ignore[misc]
    """A Gaussian mixture, with the parameters, methods and attributes of `sklearn.mixture.GaussianMixture`.

    It adds `sample_weight`, `partial_fit`, and what follows.

    Parameters
    ----------
    reg_covar : float, default=1e-6
        Added to every variance. At exactly 1e-6, a column whose variance is below 1e-3, and not zero, takes a
        thousandth of that variance instead. With 0, a collapsed component raises ValueError; otherwise it is repaired.
    acceleration : {"squarem"} or None, default=None
        SQUAREM reaches a tight `tol` in fewer passes over the data.
    learning_decay : float, default=0.7
        `partial_fit` gives a batch the share (its weight / all weight so far) ** learning_decay. 1 weighs all rows
        alike; less, down towards 0.5, forgets the early ones sooner.
    n_jobs : int or None, default=None
        The number of threads, which never changes a result. None uses every core, within the limits that
        OMP_NUM_THREADS, joblib and threadpoolctl set.

    Attributes
    ----------
    repairs_ : list of str
        What the last fit mended. If there is anything, it also gave a `RepairWarning`.
    n_samples_seen_ : int or float
        The number of rows, or their total weight, that the parameters rest on.
    """

    __module__ = "emjay"

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **mixture.GaussianMixture._parameter_constraints,
        **THREAD_CONSTRAINTS,
        "acceleration": [StrOptions({"squarem"}), None],
        "learning_decay": [Interval(Real, 0.5, 1.0, closed="right")],
    }

    def __init__(
        self,
        n_components: int = 1,
        *,
        covariance_type: str = "full",
        tol: float = 1e-3,
        reg_covar: float = 1e-6,
        max_iter: int = 100,
        n_init: int = 1,
        init_params: str = "kmeans",
        weights_init: ArrayLike | None = None,
        means_init: ArrayLike | None = None,
        precisions_init: ArrayLike | None = None,
        random_state: int | np.random.RandomState | None = None,
        warm_start: bool = False,
        verbose: int = 0,
        verbose_interval: int = 10,
        acceleration: Literal["squarem"] | None = None,
        learning_decay: float = 0.7,
        n_jobs: int | None = None,
    ) -> None:
        parameters = dict(locals())
        del parameters["self"]
        self.__dict__.update(parameters)

    def _to_native(self) -> _native.Mixture:
        return _native.Mixture(self.covariance_type, self.weights_, self.means_, self.precisions_cholesky_)

    def _fit_natively(
        self, X: Floats, weights: NDArray[np.float64] | None, earlier: tuple[_native.Mixture, float] | None
    ) -> _native.Fitted:
        self._check_parameters(X, xp=np)
        request = self._request(X)
        request.squarem = self.acceleration == "squarem"
        request.given = (self.weights_init, self.means_init, self.precisions_init)
        return _in_units_of(X, weights, _native.fit_gaussian(X, weights, request, earlier))

    def partial_fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Update the mixture with one more batch, by a step of online EM.

        On a mixture that has no parameters yet, this is `fit`, so the first batch should show every cluster.
        """
        if not hasattr(self, "means_"):
            self._fit(X, sample_weight, warn=False)
            return self
        self._validate_params()
        rows = self._rows(X, reset=False)
        weights = row_weights(sample_weight, len(rows))
        batch = total_weight(rows, weights)
        seen, converged = getattr(self, "n_samples_seen_", batch), getattr(self, "converged_", False)
        arguments = (rows, weights, self._request(rows), self._to_native(), (seen, self.learning_decay))
        self._adopt(lambda: _in_units_of(rows, weights, _native.update_gaussian(*arguments)), seen + batch)
        self.converged_ = converged
        return self

    def bic(self, X: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The Bayesian information criterion on X. Lower is better."""
        total, weight = self._log_likelihood(X, sample_weight)
        return float(-2 * total + self._n_parameters() * math.log(weight))

    def aic(self, X: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Akaike's information criterion on X. Lower is better."""
        return float(-2 * self._log_likelihood(X, sample_weight)[0] + 2 * self._n_parameters())


def _in_units_of(rows: Floats, weights: NDArray[np.float64] | None, fitted: _native.Fitted) -> _native.Fitted:
    """The fit with arrays of the data's type, and objectives for one row."""
    attributes, objective, converged = fitted
    arrays = {name: value for name, value in attributes.items() if isinstance(value, np.ndarray)}
    # Variances beyond the range of float32 stay in float64, where they can be held.
    extreme = max(np.abs(arrays[name]).max() for name in ("covariances_", "precisions_"))
    if rows.dtype == np.float32 and extreme < 1e37:
        attributes |= {name: value.astype(np.float32) for name, value in arrays.items()}
    total = total_weight(rows, weights)
    return attributes, [value / total for value in objective], converged
