"""Audio, metrics, statistics, factor models and the verifier."""

import json
import pickle
import subprocess
import sys

import kaldi_native_fbank as knf
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import multivariate_normal
from sklearn.mixture import GaussianMixture

import emjay
from emjay import audio, metrics, speaker


@pytest.mark.parametrize(
    ("rate", "bands", "cepstra", "high"), [(16_000, 23, 13, 0), (16_000, 40, 20, -400), (8000, 23, 20, 3700)]
)
def test_cepstra_match_kaldi(demo, rate, bands, cepstra, high):
    takes = [audio.read(path)[0] for path in sorted(demo.glob("voices/enroll/*/*.wav"))[:9]]
    samples = audio.resample(np.concatenate(takes), 16_000, rate)
    options = knf.MfccOptions()
    options.frame_opts.dither, options.frame_opts.samp_freq, options.num_ceps = 0, rate, cepstra
    options.mel_opts.num_bins, options.mel_opts.high_freq = bands, high
    peer = knf.OnlineMfcc(options)
    peer.accept_waveform(rate, (samples * 32768).tolist())
    peer.input_finished()
    expected = [peer.get_frame(frame) for frame in range(peer.num_frames_ready)]
    assert_allclose(audio.mfcc(samples, rate, bands=bands, cepstra=cepstra, high=high), expected, atol=5e-3)


def test_bad_audio_is_an_error(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"gone\.wav"):
        audio.read(tmp_path / "gone.wav")
    with pytest.raises(ValueError, match="silent"):
        audio.features(np.zeros(16_000), 16_000)
    with pytest.raises(ValueError, match=r"at 40\.000 s is NaN"):
        audio.mfcc(np.r_[np.zeros(640_000), np.nan], 16_000)
    ramp = np.arange(-4000, 4000, dtype=np.int16)
    assert_array_equal(audio.mfcc(ramp, 16_000), audio.mfcc(ramp / 32768, 16_000))


def test_metrics():
    scores, labels = [1, 3, 0, 2], [1, 1, 0, 0]
    assert [metrics.eer(scores, labels), metrics.eer(scores, labels, hull=False)] == [0.25, 0.5]
    assert [metrics.min_dcf(scores, labels), metrics.min_cllr(scores, labels), metrics.cllr([0, 0], [0, 1])] == [
        0.5,
        0.5,
        1,
    ]
    for bad in [1, 1, 1, 1], ["target"] * 4, [1, 2, 0, 0], [1, 0]:
        with pytest.raises(ValueError):
            metrics.eer(scores, bad)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-9), (np.float32, 2e-3)])
def test_statistics_are_posterior_weighted_sums(clusters, dtype, tolerance):
    recordings = np.split(clusters().astype(dtype), [1, 700])
    ubm = GaussianMixture(6, covariance_type="diag", random_state=0).fit(clusters())
    stats = speaker.statistics(ubm, recordings)
    assert stats.f.dtype == dtype and speaker.statistics(ubm, recordings, second=False).s is None
    for number, frames in enumerate(recordings):
        posteriors, own = ubm.predict_proba(frames.astype(float)), stats[number]
        for found, powers in (own.n[0, :, None], np.ones((len(frames), 1))), (own.f[0], frames), (own.s[0], frames**2):
            assert_allclose(found, posteriors.T @ powers, rtol=tolerance, atol=tolerance)
    assert_allclose(
        speaker.statistics(ubm, recordings, hard=True).n[2], np.bincount(ubm.predict(recordings[2]), minlength=6)
    )


def test_the_posterior_is_that_of_the_dense_gaussian():
    rng = np.random.default_rng(0)
    mean, variance, v, u, d = (rng.uniform(0.5, 2, (2, 3, *rank)) for rank in [(), (), (2,), (1,), ()])
    # Two recordings, each with one frame in each component.
    frames = rng.normal(size=(2, 2, 3))
    own = np.hstack([v.reshape(6, 2), np.diag(d.ravel())])
    design = np.hstack([np.kron(np.eye(2), u.reshape(6, 1)), np.vstack([own, own])])
    covariance, centred = design @ design.T + np.diag(np.tile(variance.ravel(), 2)), (frames - mean).ravel()
    model = pickle.loads(pickle.dumps(speaker.Jfa.from_arrays(mean=mean, variance=variance, v=v, u=u, d=d)))
    stats = speaker.Statistics(np.ones((2, 2)), frames, frames**2)
    found = model.posterior(stats)
    assert_allclose(np.r_[found.x.ravel(), found.y, found.z.ravel()], design.T @ np.linalg.solve(covariance, centred))
    assert found.log_likelihood == pytest.approx(multivariate_normal(cov=covariance).logpdf(centred), rel=1e-12)
    apart = model.posterior(stats[0]).log_likelihood + model.posterior(stats[1]).log_likelihood
    assert model.score(stats[0], stats[1], ratio=True)[0, 0] == pytest.approx(found.log_likelihood - apart)
    assert_allclose(model.target(stats).mean, mean + v @ found.y + d * found.z)


def test_the_published_exact_enrolment(shared):
    cases = json.loads((shared / "reference" / "bob-factor-analysis.json").read_text())
    names = "ubm_mean", "ubm_variance", "initial_V", "initial_U", "initial_D"
    model = speaker.Jfa.from_arrays(*(np.reshape(cases["training"][name], (2, 3, -1)).squeeze() for name in names))
    n, f = (np.array([recording[key] for recording in cases["enrolment_recordings"]]) for key in "nf")
    found, expected = (
        model.posterior(speaker.Statistics(n, f.reshape(2, 2, 3))),
        cases["exact_enrolment"]["initial_V_U_D"],
    )
    assert_allclose(np.r_[found.y, found.z.ravel()], expected["y"] + expected["z"], atol=1e-8)


def test_a_system_built_from_the_parts(demo):
    def load(part):
        paths = sorted((demo / "voices" / part).rglob("*.wav"))
        return [audio.features(*audio.read(path)) for path in paths], np.array([path.name[:7] for path in paths])

    (frames, labels), (enrolment, names), (tests, truth) = map(load, ["train", "enroll", "test"])
    ubm = emjay.GaussianMixture(32, covariance_type="diag", random_state=0).fit(np.concatenate(frames))
    enrolment, tests = speaker.statistics(ubm, enrolment), speaker.statistics(ubm, tests)
    model = speaker.Jfa(ubm, speaker_rank=2, channel_rank=10).fit(speaker.statistics(ubm, frames), labels)
    assert len(model.objective) == 10 and np.all(np.diff(model.objective) > 0)
    scores = model.adapt(enrolment, names, weight=0.1).score(enrolment, tests, names)
    assert metrics.eer(scores, np.unique(names)[:, None] == truth) < 0.25


def test_the_verifier_gives_the_scores_of_the_program(demo, tmp_path):
    voices = demo / "voices"
    verifier = speaker.Verifier().fit(voices / "train").adapt(voices / "enroll")
    verifier.save(tmp_path / "model.emjay")
    assert (tmp_path / "model.emjay").read_bytes() == (demo / "model.emjay").read_bytes()
    for folder in (voices / "enroll").iterdir():
        first, second = sorted(folder.iterdir())
        verifier.enroll(folder.name, [first, audio.read(second)])
    tests, expected = sorted((voices / "test").iterdir()), np.loadtxt(demo / "scores.txt", np.float32, usecols=2)
    verifier.save(tmp_path / "both.emjay")
    copies = emjay.load(tmp_path / "both.emjay"), emjay.load(demo / "model.emjay", demo / "speakers.emjay")
    for same in verifier, pickle.loads(pickle.dumps(verifier)), *copies:
        assert_array_equal(same.scores(tests).ravel(), expected)
    assert verifier.score("voice40", tests[0]) == pytest.approx(expected[0], abs=0.02)
    command = [sys.executable, "-m", "emjay", "score", "both.emjay", "both.emjay", voices / "test", "-o", "scores.txt"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert (tmp_path / "scores.txt").read_text() == (demo / "scores.txt").read_text()
    with pytest.raises(ValueError, match="`nobody` is not enrolled"):
        verifier.score("nobody", tests[0])
    with pytest.raises(ValueError, match="adapt first"):
        verifier.adapt(voices / "enroll")
