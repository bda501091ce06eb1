import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).resolve().parents[3] / "shared"
    if not folder.is_dir():
        pytest.skip("needs ../shared")
    return folder


@pytest.fixture(params=["full", "tied", "diag", "spherical"])
def kind(request):
    return request.param


@pytest.fixture
def clusters():
    """Makes rows from four overlapping clusters, each with its own shape."""

    def make(rows=3000, columns=5, spread=2.0, seed=0):
        rng = np.random.default_rng(seed)
        labels, noise = rng.integers(4, size=rows), rng.normal(size=(rows, columns))
        for label in range(4):
            shape = np.eye(columns) + rng.normal(0, 0.4 / columns**0.5, (columns, columns))
            noise[labels == label] = noise[labels == label] @ shape + rng.normal(0, spread, columns)
        return noise

    return make


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The folder that `emjay demo` leaves, through the wheel's own program."""
    folder = tmp_path_factory.mktemp("demo")
    subprocess.run([sys.executable, "-m", "emjay", "demo", "-o", folder], check=True)
    return folder
