"""How well scores tell targets from nontargets. Rates are fractions, and tied scores share one threshold."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from . import _native, _threads

__all__ = ["actual_dcf", "cllr", "eer", "min_cllr", "min_dcf"]


def _detection(scores: ArrayLike, is_target: ArrayLike) -> _native.Detection:
    values, labels = np.asarray(scores, np.float64), np.asarray(is_target)
    if values.shape != labels.shape:
        raise ValueError(f"scores of the shape {values.shape} need labels of that shape, not {labels.shape}")
    if labels.dtype != bool and not (labels.dtype.kind in "iufO" and np.isin(labels, (0, 1)).all()):
        raise ValueError("is_target must hold True and False, or 1 and 0")
    return _native.Detection(values.ravel(), labels.astype(bool, copy=False).ravel(), _threads.count())


def eer(scores: ArrayLike, is_target: ArrayLike, *, hull: bool = True) -> float:
    """The equal error rate on the ROC's convex hull; without `hull`, at the observed score where the rates are closest."""
    return _detection(scores, is_target).eer(hull)


def min_dcf(scores: ArrayLike, is_target: ArrayLike, p_target: float = 0.05) -> float:
    """The normalised detection cost at the best threshold, with unit costs."""
    return _detection(scores, is_target).dcf(p_target, True)


def actual_dcf(scores: ArrayLike, is_target: ArrayLike, p_target: float = 0.05) -> float:
    """The same cost at the threshold that is best if the scores are natural log-likelihood ratios."""
    return _detection(scores, is_target).dcf(p_target, False)


def cllr(scores: ArrayLike, is_target: ArrayLike) -> float:
    """The cost of the scores as natural log-likelihood ratios, in bits. Saying nothing costs 1."""
    return _detection(scores, is_target).cllr(False)


def min_cllr(scores: ArrayLike, is_target: ArrayLike) -> float:
    """`cllr` after the best calibration that keeps the order of the scores."""
    return _detection(scores, is_target).cllr(True)
