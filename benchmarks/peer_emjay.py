"""emjay, through its public Python interface."""

import numpy as np

import emjay
from workloads import STATS_UTTERANCES, Run, rms


def gmm(run: Run) -> float:
    x, w, mu, cov = run.mixture()
    kind, precisions = ("diag", 1 / cov) if cov.ndim == 2 else ("full", np.linalg.inv(cov))
    model = emjay.GaussianMixture(len(w), covariance_type=kind, max_iter=0, warm_start=True)
    model.set_params(weights_init=w, means_init=mu, precisions_init=precisions).fit(x)
    with run.timed():
        model.set_params(max_iter=1).fit(x)
    run.notes.append("a whole call of fit, with its pass to check the data")
    return run.log_likelihood(model.weights_, model.means_, model.covariances_)


def stats(run: Run) -> float:
    utterances, ubm = run.load("utt.x")[0][:STATS_UTTERANCES], emjay.GaussianMixture(covariance_type="diag")
    ubm.weights_, ubm.means_, variances = run.ubm()
    ubm.precisions_cholesky_ = variances**-0.5
    with run.timed():
        found = emjay.speaker.statistics(ubm, utterances, second=False)
    return rms(found.f)


def mfcc(run: Run) -> float:
    (minutes,) = run.load("audio", np.int16)
    with run.timed():
        cepstra = [emjay.audio.mfcc(samples, 16_000) for samples in minutes]
    return rms(cepstra)
