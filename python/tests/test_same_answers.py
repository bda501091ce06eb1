"""The same answers as scikit-learn, and as the literature."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import mixture

import emjay

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
STARTS = ["kmeans", "k-means++", "random", "random_from_data"]


def fit_both(name, rows, **parameters):
    """Fits both, and checks that they took the same random numbers."""
    states = [np.random.RandomState(3), np.random.RandomState(3)]
    pairs = zip((emjay, mixture), states, strict=True)
    fitted = [getattr(module, name)(random_state=state, **parameters).fit(rows) for module, state in pairs]
    assert states[0].random_sample() == states[1].random_sample()
    return fitted


def assert_same(ours, theirs, rows):
    # An inverse has the error of the covariance times its condition number. The first bound of a start from single rows
    # has scikit-learn's rounding of their squares in it, beside variances of 1e-6.
    looser = {"precisions_": 1e-6, "precisions_cholesky_": 1e-6, "lower_bounds_": 1e-3}
    for name in (name for name in vars(theirs) if name.endswith("_")):
        found, expected = np.asarray(getattr(ours, name)), np.asarray(getattr(theirs, name))
        if name.startswith("lower_bound"):
            found, expected = found.ravel(), expected.ravel()
        assert found.shape == expected.shape, name
        assert_allclose(found, expected, rtol=looser.get(name, 1e-8), atol=1e-8, err_msg=name)
    assert_array_equal(ours.predict(rows), theirs.predict(rows))
    assert_allclose(ours.predict_proba(rows), theirs.predict_proba(rows), atol=1e-8)
    assert_allclose(ours.score_samples(rows), theirs.score_samples(rows), rtol=1e-8, atol=1e-8)
    assert_allclose(ours.sample(20)[0], theirs.sample(20)[0], atol=1e-6)


@pytest.mark.parametrize("start", STARTS)
@pytest.mark.parametrize(
    ("rows", "columns", "spread"), [(500, 1, 4), (9000, 2, 3), (5000, 21, 0.5), (2500, 7, 300), (4500, 13, 9)]
)
def test_gaussian_mixture(clusters, kind, start, rows, columns, spread):
    rows = clusters(rows, columns, spread)
    ours, theirs = fit_both("GaussianMixture", rows, n_components=4, covariance_type=kind, init_params=start)
    assert_same(ours, theirs, rows)
    assert_allclose([ours.bic(rows), ours.aic(rows)], [theirs.bic(rows), theirs.aic(rows)], rtol=1e-10)


@pytest.mark.parametrize("start", ["kmeans", "random", "k-means++"])
@pytest.mark.parametrize("prior", ["dirichlet_process", "dirichlet_distribution"])
def test_bayesian_mixture(clusters, kind, start, prior):
    rows, parameters = clusters(), {"covariance_type": kind, "init_params": start, "max_iter": 40}
    fitted = fit_both(
        "BayesianGaussianMixture", rows, n_components=6, weight_concentration_prior_type=prior, **parameters
    )
    assert_same(*fitted, rows)


@pytest.mark.parametrize("name", ["GaussianMixture", "BayesianGaussianMixture"])
def test_restarts_warm_starts_and_messages(clusters, kind, name, capsys):
    rows, parameters = clusters(), {"max_iter": 4, "n_init": 3, "warm_start": True, "verbose": 1, "verbose_interval": 2}
    ours, theirs = fit_both(name, rows, n_components=7, covariance_type=kind, **parameters)
    printed = capsys.readouterr().out.splitlines()
    assert printed[: len(printed) // 2] == printed[len(printed) // 2 :] != []
    assert_same(ours, theirs, rows)
    assert_same(ours.fit(rows[:2000]), theirs.fit(rows[:2000]), rows)


@pytest.mark.parametrize("given", [("weights",), ("means",), ("precisions",), ("weights", "means", "precisions")])
def test_given_starts(clusters, kind, given):
    rows, source = clusters(), mixture.GaussianMixture(3, covariance_type=kind, random_state=0).fit(clusters(seed=1))
    starts = {f"{name}_init": getattr(source, f"{name}_") for name in given}
    assert_same(
        *fit_both("GaussianMixture", rows, n_components=3, covariance_type=kind, reg_covar=0.01, **starts), rows
    )


def test_attributes_set_by_hand_are_the_model(clusters):
    rows = clusters()
    source = mixture.GaussianMixture(3, random_state=0).fit(rows)
    # A lower factor is as good as an upper one.
    for factors in source.precisions_cholesky_, np.linalg.cholesky(source.precisions_):
        made = emjay.GaussianMixture(3)
        made.weights_, made.means_, made.precisions_cholesky_ = source.weights_, source.means_.copy(), factors
        assert_allclose(made.score_samples(rows), source.score_samples(rows), rtol=1e-10)
    made.means_ += 1
    assert_allclose(made.score_samples(rows + 1), source.score_samples(rows), rtol=1e-10)


@pytest.mark.parametrize(
    ("table", "columns", "components", "kind", "log_likelihood"),
    [
        ("faithful", ["eruptions", "waiting"], 3, "tied", -1126.3159278),
        ("faithful", ["eruptions", "waiting"], 2, "full", -1130.2639602),
        ("faithful", ["waiting"], 2, "tied", -1034.0017604),
        ("iris", None, 3, "full", -180.1854771),
    ],
)
@pytest.mark.parametrize("acceleration", [None, "squarem"])
def test_published_optima(shared, table, columns, components, kind, log_likelihood, acceleration):
    frame = pd.read_csv(shared / "reference" / f"{table}.csv")
    rows = frame[columns] if columns else frame.select_dtypes("float")
    settings = {"reg_covar": 0, "tol": 1e-14, "max_iter": 20_000, "random_state": 0, "acceleration": acceleration}
    fitted = emjay.GaussianMixture(components, covariance_type=kind, **settings).fit(rows)
    assert fitted.score(rows) * len(rows) == pytest.approx(log_likelihood, abs=1e-6)
    optima = json.loads((shared / "reference" / "mixture-optima.json").read_text()).values()
    (optimum,) = (fit for fit in optima if isinstance(fit, dict) and abs(fit["log_likelihood"] - log_likelihood) < 1e-6)
    order = np.argsort(fitted.means_[:, 0])
    assert_allclose(fitted.weights_[order], optimum["weights"], atol=1e-5)
    assert_allclose(fitted.means_[order], optimum["means"], rtol=1e-5)
