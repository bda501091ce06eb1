"""What the two mixture estimators share.

They derive from scikit-learn's, for its parameters, checks, messages and `sample`. All work on the data is native.
"""

from __future__ import annotations

import dataclasses
import math
import warnings
from collections.abc import Callable
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture._base import BaseMixture
from sklearn.utils import check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from . import _native, _threads

Floats = NDArray[np.floating[Any]]

# Programs match these two messages, so they are scikit-learn's to the letter.
_COLLAPSED = (
    "Fitting the mixture model failed because some components have ill-defined empirical covariance (for instance "
    "caused by singleton or collapsed samples). Try to decrease the number of components, increase reg_covar, or scale "
    "the input data."
)
_NOT_CONVERGED = (
    "Best performing initialization did not converge. Try different init parameters, or increase max_iter, tol, or "
    "check for degenerate data."
)

# A table of up to this many rows is one block, which one thread handles.
_ONE_BLOCK = 2048

THREAD_CONSTRAINTS = {"n_jobs": [Integral, None]}


class RepairWarning(ConvergenceWarning):  # type: ignore[misc]
    """A component lost all its rows or collapsed, and was mended. The estimator's `repairs_` lists each."""


@dataclasses.dataclass
class Request:
    """The settings of one native fit."""

    n_components: int
    covariance_type: str
    tol: float
    regularisation: float | None
    max_iter: int
    n_init: int
    init_params: str
    random: np.random.RandomState
    listener: Callable[..., None] | None
    threads: int
    squarem: bool = False
    given: tuple[ArrayLike | None, ...] = (None, None, None)


def row_weights(sample_weight: ArrayLike | None, rows: int) -> NDArray[np.float64] | None:
    """One weight for each row, or None."""
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight, np.float64)
    if weights.shape not in ((), (rows,)):
        raise ValueError(f"sample_weight has the shape {weights.shape}, and X has {rows} rows; give one weight a row")
    weights = np.require(np.broadcast_to(weights, rows), requirements=["C", "A"])
    if not (weights.min() >= 0 and weights.max() < math.inf):
        row = np.flatnonzero(~((weights >= 0) & (weights < math.inf)))[0]
        raise ValueError(f"sample_weight[{row}] is {weights[row]}; a weight must be finite and not negative")
    if not weights.any():
        raise ValueError("every sample_weight is zero; at least one must be positive")
    return weights


class NativeMixture(BaseMixture):  # type: ignore[misc]
    """Fitting and prediction. The fitted attributes are the only state."""

    lower_bound_: float

    def _to_native(self) -> _native.Mixture:
        raise NotImplementedError

    def _fit_natively(
        self, X: Floats, weights: NDArray[np.float64] | None, earlier: tuple[_native.Mixture, float] | None
    ) -> _native.Fitted:
        raise NotImplementedError

    def _rows(self, X: ArrayLike, reset: bool, fewest: int = 1) -> Floats:
        """X as a table of floats that is contiguous one way or the other. Values are checked as they are read."""
        is_ready = type(X) is np.ndarray and X.ndim == 2 and X.dtype in (np.float64, np.float32)
        rows: Floats
        if is_ready and isinstance(X, np.ndarray) and len(X) >= fewest and X.shape[1] > 0:
            rows = X
        else:
            floats = [np.float64, np.float32]
            options = {"ensure_all_finite": False, "ensure_min_samples": fewest, "estimator": self, "input_name": "X"}
            rows = check_array(X, dtype=floats, **options)
        is_known = is_ready and rows.shape[1] == getattr(self, "n_features_in_", None)
        if not is_known or hasattr(self, "feature_names_in_"):
            validate_data(self, X if hasattr(X, "shape") else rows, reset=reset, skip_check_array=True)
        if not reset and rows.shape[1] != (columns := np.shape(self.means_)[1]):
            raise ValueError(f"X has {rows.shape[1]} features, but {type(self).__name__} is expecting {columns}")
        return rows if rows.flags.forc and rows.flags.aligned else np.array(rows, order="C")

    def _threads(self, rows: Floats) -> int:
        return 1 if len(rows) <= _ONE_BLOCK and rows.shape[1] < 64 and self.n_jobs != 0 else _threads.count(self.n_jobs)

    def _hear(self, event: str, *details: Any) -> None:
        suffix = {"start": "init_beg", "iteration": "iter_end", "end": "init_end"}[event]
        getattr(self, f"_print_verbose_msg_{suffix}")(*details)

    def _request(self, rows: Floats) -> Request:
        return Request(
            self.n_components,
            self.covariance_type,
            self.tol,
            None if self.reg_covar == 1e-6 else self.reg_covar,
            self.max_iter,
            self.n_init,
            self.init_params,
            check_random_state(self.random_state),
            self._hear if self.verbose else None,
            self._threads(rows),
        )

    def _adopt(self, fit: Callable[[], _native.Fitted], total: float) -> None:
        """Set the attributes from a native fit on rows of this total weight."""
        try:
            attributes, objective, self.converged_ = fit()
        except _native.CollapsedError as error:
            raise ValueError(_COLLAPSED) from error
        self.__dict__.update(attributes)
        self.n_iter_, self.lower_bounds_ = len(objective), objective
        self.lower_bound_ = objective[-1] if objective else -math.inf
        self.n_samples_seen_ = total
        if self.repairs_:
            listed = "; ".join(self.repairs_[:3]) + ("; and more" if len(self.repairs_) > 3 else "")
            message = f"The fit was repaired: {listed}. There may be fewer distinct clusters than components."
            warnings.warn(message, RepairWarning, stacklevel=4)

    def _fit(self, X: ArrayLike, sample_weight: ArrayLike | None, warn: bool = True) -> Floats:
        self._validate_params()
        is_warm = self.warm_start and hasattr(self, "converged_")
        rows = self._rows(X, reset=not is_warm, fewest=2)
        if len(rows) < self.n_components:
            raise ValueError(
                f"Expected n_samples >= n_components but got n_components = {self.n_components}, n_samples = {len(rows)}"
            )
        weights = row_weights(sample_weight, len(rows))
        earlier = (self._to_native(), self.lower_bound_) if is_warm else None
        self._adopt(lambda: self._fit_natively(rows, weights, earlier), total_weight(rows, weights))
        if warn and not self.converged_ and self.max_iter > 0:
            warnings.warn(_NOT_CONVERGED, ConvergenceWarning, stacklevel=3)
        return rows

    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the mixture to X, of shape (n_samples, n_features). A row of weight 2 counts as two rows."""
        self._fit(X, sample_weight)
        return self

    def fit_predict(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> NDArray[np.int64]:
        """Fit the mixture, and return the most probable component of each row."""
        rows = self._fit(X, sample_weight)
        return self._to_native().labels(rows, self._threads(rows))

    def _to_score(self, X: ArrayLike) -> Floats:
        if not hasattr(self, "means_"):
            check_is_fitted(self, "means_")
        return self._rows(X, reset=False)

    def _densities(self, rows: Floats, posteriors: bool) -> Floats:
        single = rows.dtype == np.float32 == np.asarray(self.means_).dtype
        return self._to_native().densities(rows, posteriors, single, self._threads(rows))

    def predict(self, X: ArrayLike) -> NDArray[np.int64]:
        """The most probable component of each row."""
        rows = self._to_score(X)
        return self._to_native().labels(rows, self._threads(rows))

    def predict_proba(self, X: ArrayLike) -> Floats:
        """The posterior probability of each component, of shape (n_samples, n_components)."""
        rows = self._to_score(X)
        return self._densities(rows, True).reshape(len(rows), -1)

    def score_samples(self, X: ArrayLike) -> Floats:
        """The log density of each row."""
        return self._densities(self._to_score(X), False)

    def _log_likelihood(self, X: ArrayLike, sample_weight: ArrayLike | None) -> tuple[float, float]:
        """The total, and the weight of the rows."""
        densities = self.score_samples(X)
        weights = row_weights(sample_weight, len(densities))
        total = densities.sum(dtype=np.float64) if weights is None else np.einsum("i,i", densities, weights)
        return float(total), total_weight(densities, weights)

    def score(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> float:
        """The mean log density of the rows."""
        total, weight = self._log_likelihood(X, sample_weight)
        return total / weight

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.array_api_support = False
        return tags


def total_weight(rows: Floats, weights: NDArray[np.float64] | None) -> float:
    """What the rows count for."""
    return len(rows) if weights is None else float(weights.sum())
