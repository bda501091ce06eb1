#!/usr/bin/env python3
"""Time emjay's estimators beside scikit-learn's, through their public methods, and check that the answers agree."""

import argparse
import itertools
import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn import mixture

import emjay

KINDS = "full", "tied", "diag", "spherical"
METHODS = "predict", "predict_proba", "score_samples"


def clusters(rng: np.random.Generator, rows: int, columns: int, components: int, apart: float = 5) -> np.ndarray:
    """Clusters of different shapes, whose centres lie about so many standard deviations apart."""
    labels, x = rng.integers(components, size=rows), rng.normal(size=(rows, columns))
    for label in range(components):
        shape = np.eye(columns) + rng.normal(0, 0.3 / columns**0.5, (columns, columns))
        x[labels == label] = x[labels == label] @ shape + rng.normal(0, apart / (2 * columns) ** 0.5, columns)
    return x


def best(work: Callable[[], Any], budget: float = 0.4) -> tuple[float, Any]:
    """The shortest of as many runs as fit the budget, and the result."""
    # BLAS and OpenMP threads spin for a while after their work, and would slow whatever comes next.
    time.sleep(0.15)
    times: list[float] = []
    while sum(times) < budget and len(times) < 200:
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def compare(name: str, x: np.ndarray, **parameters: Any) -> None:
    estimators = (getattr(module, name)(random_state=0, **parameters) for module in (emjay, mixture))
    (own, ours), (peer, theirs) = (best(partial(estimator.fit, x)) for estimator in estimators)
    ratios = (
        best(partial(getattr(theirs, m), x), 0.1)[0] / best(partial(getattr(ours, m), x), 0.1)[0] for m in METHODS
    )
    gap = abs(ours.score(x) - theirs.score(x))
    size = f"{len(x)}x{x.shape[1]}, K={parameters['n_components']}"
    print(
        f"{name:23} {parameters['covariance_type']:9} {x.dtype} {size:18} {own:8.4f} {peer:8.4f} {peer / own:6.1f}",
        *(f"{ratio:7.1f}" for ratio in ratios),
        f"  {ours.n_iter_:3}/{theirs.n_iter_:<3} {gap:.0e}",
        flush=True,
    )


def sweep(module: Any, x: np.ndarray, kind: str) -> list[float]:
    return [module.GaussianMixture(k, covariance_type=kind, random_state=0).fit(x).bic(x) for k in range(1, 51)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["large", "small", "sweep", "bayesian"], help="default: all four")
    parser.add_argument("--seed", type=int, default=0, help="chooses the data and its sizes")
    parser.add_argument("--apart", type=float, default=5, help="the distance between the large cases' clusters")
    args = parser.parse_args()
    rng = np.random.default_rng(args.seed)
    warnings.simplefilter("ignore")
    print(f"{'':60} emjay, s  peer, s    fit predict   proba   score  iterations, gap in score")
    for columns in (2, 20, 60) if "large" in args.parts else ():
        rows, components = int(rng.uniform(0.7, 1.3) * (400_000 if columns == 2 else 80_000)), int(rng.integers(6, 17))
        x = clusters(rng, rows, columns, components, args.apart)
        for kind, dtype in itertools.product(KINDS, (np.float64, np.float32)):
            compare("GaussianMixture", x.astype(dtype), n_components=components, covariance_type=kind)
    for size in [(20, 1, 1), (300, 4, 3), (3000, 12, 40), (1500, 400, 2)] if "small" in args.parts else ():
        for kind in "full", "diag":
            compare("GaussianMixture", clusters(rng, *size), n_components=size[2], covariance_type=kind)
    for kind in KINDS if "bayesian" in args.parts else ():
        compare("BayesianGaussianMixture", clusters(rng, 10_000, 10, 5), n_components=8, covariance_type=kind)
    for kind in KINDS if "sweep" in args.parts else ():
        x = clusters(rng, 120, 3, 4)[rng.integers(120, size=400)]
        (own, ours), (peer, theirs) = (best(partial(sweep, module, x, kind)) for module in (emjay, mixture))
        chosen = f"chooses {np.argmin(ours) + 1} and {np.argmin(theirs) + 1}"
        print(
            f"{'BIC sweep, 1 to 50':23} {kind:9} float64 {'400x3':18} {own:8.4f} {peer:8.4f} {peer / own:6.1f}  {chosen}"
        )


if __name__ == "__main__":
    main()
