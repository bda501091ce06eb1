"""What scikit-learn's mixtures lack, and where they fail."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning

from emjay import BayesianGaussianMixture, GaussianMixture, RepairWarning

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def assert_agree(one, other, rtol, atol=0.0):
    for name in "weights_", "means_", "covariances_", "lower_bound_":
        assert_allclose(getattr(one, name), getattr(other, name), rtol=rtol, atol=atol, err_msg=name)


def in_both_precisions(rows, components, **parameters):
    single = rows.astype(np.float32)
    fitted = [GaussianMixture(components, random_state=0, **parameters).fit(x) for x in (single, single.astype(float))]
    assert fitted[0].means_.dtype == fitted[0].predict_proba(single[:5]).dtype == np.float32
    return fitted


def test_float32_far_from_the_origin(clusters, kind):
    rows = clusters(20_000, 6, spread=4) + 1e4
    single, double = in_both_precisions(rows, 4, covariance_type=kind)
    assert_agree(single, double, 1e-6, 1e-4)
    assert_allclose(single.score_samples(rows.astype(np.float32)), double.score_samples(rows), atol=0.05)


def test_float32_on_ten_million_rows(kind):
    rows = np.random.default_rng(0).standard_normal((10_000_000, 2), np.float32)
    rows[::3] += 4
    assert_agree(*in_both_precisions(rows, 2, covariance_type=kind), 1e-5, 1e-5)


@pytest.mark.parametrize("repeats", [1, 3000])
def test_float32_on_two_distant_points(kind, repeats):
    rows = np.array([[9999.0], [0.0]] * repeats)
    single, double = in_both_precisions(rows, 2, covariance_type=kind)
    assert_agree(single, double, 1e-6)
    assert_allclose(single.covariances_, 1e-6, rtol=1e-6)
    assert single.score(rows.astype(np.float32)) == pytest.approx(np.log(0.5) - 0.5 * np.log(2e-6 * np.pi), rel=1e-6)


@pytest.mark.parametrize("kind", ["full", "tied"])
def test_float32_with_a_column_that_repeats_another(clusters, kind):
    rows = 30 * clusters(5000, 5, spread=4)
    assert_agree(*in_both_precisions(np.column_stack([rows, rows[:, 0]]), 4, covariance_type=kind), 1e-4, 1e-4)


@pytest.mark.parametrize("estimator", [GaussianMixture, BayesianGaussianMixture])
def test_a_weight_is_a_number_of_copies(clusters, kind, estimator):
    rows, weights = clusters(5000), np.random.default_rng(0).integers(0, 4, 5000)
    make = lambda: estimator(n_components=4, covariance_type=kind, random_state=0, max_iter=30)
    weighted, repeated = make().fit(rows, sample_weight=weights), make().fit(rows.repeat(weights, axis=0))
    assert_agree(weighted, repeated, 1e-8, 1e-10)
    assert weighted.score(rows, sample_weight=weights) == pytest.approx(repeated.score(rows.repeat(weights, axis=0)))


@pytest.mark.parametrize("unit", [1e-30, 1e30])
def test_the_unit_of_the_weights_does_not_matter(clusters, kind, unit):
    rows, weights = clusters().astype(np.float32), np.random.default_rng(0).random(3000)
    fit = lambda w: GaussianMixture(4, covariance_type=kind, random_state=0).fit(rows, sample_weight=w)
    assert_agree(fit(weights), fit(unit * weights), 1e-4, 1e-5)


def test_small_units_give_the_same_fit(clusters, kind):
    rows = clusters(spread=2)
    usual, small = (GaussianMixture(4, covariance_type=kind, random_state=0).fit(rows * unit) for unit in (1, 1e-7))
    assert_allclose(small.means_ * 1e7, usual.means_, atol=0.02)
    assert_allclose(small.covariances_ * 1e14, usual.covariances_, atol=0.05)
    alone = GaussianMixture(covariance_type="diag").fit([[0.0, 5.0, 0.0], [0.002, 5.0, 2.0]])
    assert_allclose(alone.covariances_, [[1.001e-6, 1e-6, 1 + 1e-6]], rtol=1e-12)


def test_batches_reach_the_fit_of_the_whole(clusters, kind):
    rows = clusters(40_000, spread=1.5)
    whole = GaussianMixture(4, covariance_type=kind, random_state=0, tol=1e-6).fit(rows)
    online = GaussianMixture(4, covariance_type=kind, random_state=0)
    first = online.partial_fit(rows[:200]).score(rows)
    for batch in np.array_split(rows[200:], 100):
        online.partial_fit(batch)
    assert online.n_samples_seen_ == len(rows)
    assert first + 0.02 < online.score(rows) == pytest.approx(whole.score(rows), abs=0.01)


@pytest.mark.parametrize("constant", [False, True])
def test_without_forgetting_batches_of_one_gaussian_are_exact(clusters, kind, constant):
    rows = clusters(600)
    rows[:, 2] = 7 if constant else rows[:, 2]
    online = GaussianMixture(covariance_type=kind, learning_decay=1.0)
    for batch in np.split(rows, [100, 101, 400]):
        online.partial_fit(batch)
    whole = GaussianMixture(covariance_type=kind).fit(rows)
    assert_allclose(online.means_, whole.means_, rtol=1e-10)
    assert_allclose(online.covariances_, whole.covariances_, rtol=1e-9, atol=1e-14)


def test_a_collapse_is_repaired_unless_regularisation_is_off(clusters):
    rows = clusters(columns=2) * 1e9
    rows = np.column_stack([rows, rows.sum(axis=1)])
    with pytest.warns(RepairWarning, match="collapsed"):
        fitted = GaussianMixture(4, random_state=0).fit(rows)
    assert fitted.repairs_ and np.isfinite(fitted.score(rows))
    with pytest.raises(ValueError, match="ill-defined empirical covariance"):
        GaussianMixture(2, reg_covar=0).fit([[0.0], [0.0], [1.0], [1.0]])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("scale", [1, 1e5])
def test_a_sweep_on_duplicates_never_fails(clusters, kind, dtype, scale):
    rows = (scale * clusters(30, 3)).repeat(10, axis=0).astype(dtype)
    for components in range(1, 51):
        fitted = GaussianMixture(components, covariance_type=kind, random_state=components).fit(rows)
        assert np.isfinite(fitted.bic(rows))
        assert components <= 30 or fitted.repairs_


def test_squarem_needs_fewer_iterations(clusters):
    rows, settings = clusters(columns=2, spread=1), {"tol": 1e-10, "max_iter": 5000, "random_state": 0}
    plain, fast = (GaussianMixture(3, acceleration=name, **settings).fit(rows) for name in (None, "squarem"))
    assert fast.n_iter_ < plain.n_iter_ / 2 and fast.lower_bound_ > plain.lower_bound_ - 1e-6


def test_the_layout_of_the_array_changes_nothing(clusters, kind):
    rows = clusters(5000, 19)
    fitted = [GaussianMixture(4, covariance_type=kind, random_state=0).fit(x) for x in (rows, np.asfortranarray(rows))]
    assert_agree(*fitted, rtol=0)
    for same in np.asfortranarray(rows), rows.repeat(2, axis=1)[:, ::2], rows.astype(">f8"), rows.tolist():
        assert_array_equal(fitted[0].score_samples(same), fitted[0].score_samples(rows))


def test_bad_input_is_named(clusters):
    rows = clusters()
    with pytest.warns(ConvergenceWarning, match="did not converge"):
        fitted = GaussianMixture(2, max_iter=1).fit(rows)
    with pytest.raises(ValueError, match=r"sample_weight\[1\] is -1"):
        fitted.fit(rows[:3], sample_weight=[1, -1, 1])
    with pytest.raises(ValueError, match="too large"):
        fitted.fit(rows * 1e200)
    rows[2500, 3] = np.inf
    for call in fitted.predict, fitted.score, fitted.partial_fit, fitted.fit:
        with pytest.raises(ValueError, match="row 2500, column 3: inf"):
            call(rows)
