"""How the package behaves in a process: imports, threads, signals, forks and memory."""

import pickle
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from numpy.testing import assert_array_equal

from emjay import GaussianMixture

linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
PRELUDE = """
import os, numpy as np, pathlib, emjay
rows = np.random.default_rng(0).normal(size=(20_000, 3))
def workers():
    return sum(path.read_text() == "emjay\\n" for path in pathlib.Path("/proc/self/task").glob("*/comm"))
"""


def run(code):
    command = [sys.executable, "-W", "ignore", "-c", PRELUDE + textwrap.dedent(code)]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, timeout=120).stdout.strip()


def test_scikit_learn_is_imported_only_for_an_estimator():
    code = "import sys; emjay.audio, emjay.speaker, emjay.load, emjay.metrics.eer([0, 1], [0, 1])\n"
    assert (
        run(code + "print('sklearn' in sys.modules, emjay.GaussianMixture and 'sklearn' in sys.modules)")
        == "False True"
    )


def test_the_wheel_installs_the_program():
    program = Path(sys.executable).with_name("emjay")
    assert subprocess.run([program, "--version"], capture_output=True, text=True, check=True).stdout.startswith(
        "emjay "
    )
    assert subprocess.run([program, "nonsense"], capture_output=True, check=False).returncode == 2


def test_threads_change_no_bit_and_a_pickle_keeps_all(clusters, kind):
    rows = clusters(30_000, 9).astype("float32")
    fitted = [GaussianMixture(5, covariance_type=kind, random_state=0, n_jobs=jobs).fit(rows) for jobs in (1, 2, 5)]
    for other in *fitted[1:], pickle.loads(pickle.dumps(fitted[0])):
        assert other.lower_bounds_ == fitted[0].lower_bounds_
        assert_array_equal(other.predict_proba(rows), fitted[0].predict_proba(rows))


@linux
@pytest.mark.parametrize(
    ("setting", "n_jobs", "threads"),
    [
        ("pass", 3, 3),
        ("os.environ['OMP_NUM_THREADS'] = '1'", None, 1),
        ("import joblib; joblib.parallel_config(n_jobs=1)", None, 1),
        ("import sklearn, threadpoolctl; threadpoolctl.threadpool_limits(1)", None, 1),
    ],
)
def test_limits_on_threads_are_obeyed(setting, n_jobs, threads):
    assert run(f"{setting}\nemjay.GaussianMixture(3, n_jobs={n_jobs}).fit(rows); print(workers())") == str(threads)


@linux
def test_a_forked_child_can_fit():
    code = """
    fit = lambda: emjay.GaussianMixture(3, random_state=0, n_jobs=2).fit(rows).lower_bound_
    before = fit()
    if os.fork() == 0:
        os._exit(7 if fit() == before else 1)
    print(os.waitstatus_to_exitcode(os.wait()[1]))
    """
    assert run(code) == "7"


@linux
def test_another_thread_runs_during_a_fit_and_ctrl_c_stops_it():
    code = """
    import signal, threading, time
    def interrupt():
        while not workers():
            time.sleep(0.01)
        os.kill(os.getpid(), signal.SIGINT)
    endless = emjay.GaussianMixture(30, tol=0, max_iter=10**9)
    threading.Thread(target=interrupt).start()
    try:
        endless.fit(rows)
    except KeyboardInterrupt:
        print(hasattr(endless, "means_"), emjay.GaussianMixture().fit(rows).converged_)
    """
    assert run(code) == "False True"


@linux
@pytest.mark.parametrize(("order", "start"), [("C", "kmeans"), ("F", "kmeans"), ("C", "random")])
def test_memory_holds_neither_a_copy_nor_rows_times_components(order, start):
    code = f"""
    import resource
    peak = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    emjay.GaussianMixture(2).fit(rows)
    rows = np.random.default_rng(0).random((20, 600_000)).T if "{order}" == "F" else np.random.rand(600_000, 20)
    rows[::2] += 1000 * np.random.default_rng(0).integers(50, size=(300_000, 1))
    before = peak()
    emjay.GaussianMixture(50, covariance_type="diag", max_iter=2, init_params="{start}", n_jobs=2).fit(rows).score(rows)
    print(peak() - before)
    """
    # The rows take 92 MiB, and their posteriors would take 229.
    assert float(run(code)) < 40
