"""Speaker verification: a `Verifier` for audio, and the `Statistics` and `Jfa` under it for features of your own."""

from ._jfa import Jfa, Posterior
from ._statistics import Statistics, statistics
from ._verifier import Verifier

__all__ = ["Jfa", "Posterior", "Statistics", "Verifier", "statistics"]
