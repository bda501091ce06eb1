"""Fast expectation maximisation, and speaker verification by joint factor analysis."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from ._native import VERSION as __version__

if TYPE_CHECKING:
    from . import audio, metrics, speaker
    from ._bayesian import BayesianGaussianMixture
    from ._estimator import RepairWarning
    from ._gaussian import GaussianMixture
    from ._verifier import load

__all__ = [
    "BayesianGaussianMixture",
    "GaussianMixture",
    "RepairWarning",
    "__version__",
    "audio",
    "load",
    "metrics",
    "speaker",
]

# Everything loads on first use: the estimators import scikit-learn, which takes most of a second.
_HOMES = {
    "BayesianGaussianMixture": "_bayesian",
    "GaussianMixture": "_gaussian",
    "RepairWarning": "_estimator",
    "load": "_verifier",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module 'emjay' has no attribute {name!r}")
        module = importlib.import_module(f".{_HOMES.get(name, name)}", __name__)
        return getattr(module, name) if name in _HOMES else module


def __dir__() -> list[str]:
    return __all__
