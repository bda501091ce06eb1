"""scikit-learn's own checks and mixture tests, run from its installed package on emjay's estimators."""

import subprocess
import sys

import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

import emjay

ESTIMATORS = [emjay.GaussianMixture(), emjay.BayesianGaussianMixture()]

CANNOT_APPLY = {
    "test_gaussian_mixture_array_api_compliance": "emjay takes arrays in the CPU's memory, not those of the array API",
    "test_gaussian_mixture_raises_where_array_api_not_implemented": "likewise",
    "test_gaussian_mixture_all_init_does_not_estimate_gaussian_parameters": "it counts calls of a private function",
}

RUNNER = """
import sys, emjay, pytest, sklearn.mixture
ours = emjay.GaussianMixture, emjay.BayesianGaussianMixture
sklearn.mixture.GaussianMixture, sklearn.mixture.BayesianGaussianMixture = ours
status = pytest.main(["-q", "-p", "no:cacheprovider", "--pyargs", "sklearn.mixture.tests", "-k", sys.argv[1]])
assert sys.modules["sklearn.mixture.tests.test_gaussian_mixture"].GaussianMixture is ours[0]
sys.exit(status)
"""


def test_the_installed_mixture_tests_pass(tmp_path):
    chosen = " and ".join(f"not {name}" for name in CANNOT_APPLY)
    done = subprocess.run(
        [sys.executable, "-c", RUNNER, chosen], cwd=tmp_path, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks(ESTIMATORS)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_column_names(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


def test_a_grid_search_over_a_pipeline_on_a_data_frame(clusters):
    frame = pd.DataFrame(clusters(spread=5), columns=list("abcde"))
    pipeline = make_pipeline(StandardScaler().set_output(transform="pandas"), emjay.GaussianMixture(random_state=0))
    search = GridSearchCV(pipeline, {"gaussianmixture__n_components": [1, 2, 4]}, n_jobs=2).fit(frame)
    assert search.best_params_ == {"gaussianmixture__n_components": 4}
    assert list(search.best_estimator_[-1].feature_names_in_) == list("abcde")
