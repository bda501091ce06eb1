"""The variational Gaussian mixture."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn import mixture

from . import _native
from ._estimator import THREAD_CONSTRAINTS, Floats, NativeMixture


class BayesianGaussianMixture(NativeMixture, mixture.BayesianGaussianMixture):  # type: ignore[misc]
    """A variational Gaussian mixture, with the interface of `sklearn.mixture.BayesianGaussianMixture`.

    It adds `sample_weight`, `n_jobs`, `repairs_` and the scaled default `reg_covar` of `emjay.GaussianMixture`. It
    always computes in float64, and its attributes have that type.
    """

    __module__ = "emjay"

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **mixture.BayesianGaussianMixture._parameter_constraints,
        **THREAD_CONSTRAINTS,
    }

    def __init__(
        self,
        *,
        n_components: int = 1,
        covariance_type: str = "full",
        tol: float = 1e-3,
        reg_covar: float = 1e-6,
        max_iter: int = 100,
        n_init: int = 1,
        init_params: str = "kmeans",
        weight_concentration_prior_type: str = "dirichlet_process",
        weight_concentration_prior: float | None = None,
        mean_precision_prior: float | None = None,
        mean_prior: ArrayLike | None = None,
        degrees_of_freedom_prior: float | None = None,
        covariance_prior: ArrayLike | None = None,
        random_state: int | np.random.RandomState | None = None,
        warm_start: bool = False,
        verbose: int = 0,
        verbose_interval: int = 10,
        n_jobs: int | None = None,
    ) -> None:
        parameters = dict(locals())
        del parameters["self"]
        self.__dict__.update(parameters)

    def _is_process(self) -> bool:
        return bool(self.weight_concentration_prior_type == "dirichlet_process")

    def _to_native(self) -> _native.Mixture:
        first, second = self.weight_concentration_ if self._is_process() else (self.weight_concentration_, [])
        posterior: tuple[ArrayLike, ...] = (
            first,
            second,
            self.mean_precision_,
            np.broadcast_to(self.degrees_of_freedom_, len(first)),
        )
        return _native.Mixture(
            self.covariance_type, np.ones(len(first)), self.means_, self.precisions_cholesky_, posterior
        )

    def _fit_natively(
        self, X: Floats, weights: NDArray[np.float64] | None, earlier: tuple[_native.Mixture, float] | None
    ) -> _native.Fitted:
        # This checks the given priors against the number of columns. Those that depend on the data are replaced below.
        self._check_parameters(np.zeros((2, X.shape[1])))
        attributes, objective, converged = _native.fit_bayesian(X, weights, self._request(X), earlier, self)
        concentration, prior = attributes["weight_concentration_"], attributes["covariance_prior_"]
        attributes["weight_concentration_"] = tuple(concentration) if self._is_process() else concentration[0]
        attributes["covariance_prior_"] = prior.reshape(np.shape(self.covariance_prior_))[()]
        if self.covariance_type == "tied":
            attributes["degrees_of_freedom_"] = attributes["degrees_of_freedom_"][0]
        return attributes, objective, converged
