"""Speaker verification, from audio to scores."""

from __future__ import annotations

import json
import numbers
import os
import threading
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native, _threads
from .audio import as_samples

Path = str | os.PathLike[str]
Audio = Path | tuple[ArrayLike, int]
Corpus = Path | Mapping[str, Audio | Iterable[Audio]]

# Two threads that enrol at once must both have their speakers kept.
_ENROLLING = threading.Lock()


def _composed(name: object) -> str:
    """A speaker's name as the files keep it, with its accents composed."""
    return unicodedata.normalize("NFC", str(name))


def _recordings(audio: Audio | Iterable[Audio]) -> list[Any]:
    """One recording or several, as the native module takes them."""
    if isinstance(audio, str | os.PathLike):
        return [audio]
    if isinstance(audio, tuple) and len(audio) == 2 and isinstance(audio[1], numbers.Integral):
        return [(as_samples(audio[0]), int(audio[1]))]
    if isinstance(audio, np.ndarray | bytes) or not isinstance(audio, Iterable):
        raise TypeError("a recording is a path, or a pair (samples, rate)")
    return [recording for part in cast("Iterable[Audio]", audio) for recording in _recordings(part)]


def _examples(corpus: Corpus) -> Any:
    if not isinstance(corpus, Mapping):
        return os.fspath(corpus)
    recordings = {_composed(name): _recordings(audio) for name, audio in corpus.items()}
    if unheard := [name for name, own in recordings.items() if not own]:
        raise ValueError(f"speaker `{unheard[0]}` has no recordings; give at least one")
    return [name for name, own in recordings.items() for _ in own], [one for own in recordings.values() for one in own]


class Verifier:
    """Trains on many speakers, enrols others, and scores recordings against them.

    A corpus is the path of a folder, manifest or Kaldi data directory, or a mapping from each speaker to recordings. A
    recording is a path, or a pair (samples, rate). The parameters are the options of `emjay train`; a size that is
    None follows from the amount of data.
    """

    def __init__(
        self,
        method: str = "jfa",
        *,
        components: int | None = None,
        speaker_rank: int | None = None,
        channel_rank: int | None = None,
        iterations: int | None = None,
        relevance: float | None = None,
        update: Sequence[str] = (),
        exact_posterior: bool = False,
        hard_alignment: bool = False,
        seed: int = 0,
        n_jobs: int | None = None,
    ) -> None:
        self._options = {name: value for name, value in locals().items() if name not in ("self", "n_jobs")}
        self.n_jobs = n_jobs
        self._trained: _native.Verifier | None = None

    @property
    def _model(self) -> _native.Verifier:
        if self._trained is None:
            raise ValueError("this verifier has no model yet; call fit, or use emjay.load")
        return self._trained

    @property
    def speakers(self) -> list[str]:
        """The names of the enrolled speakers, in order."""
        return [] if self._trained is None else self._trained.names()

    @property
    def settings(self) -> dict[str, Any]:
        """What the model was trained with."""
        return dict(json.loads(self._model.settings()))

    def fit(self, corpus: Corpus) -> Self:
        """Train a new model, which has no enrolled speakers."""
        options = json.dumps(self._options, default=lambda number: number.item())
        self._trained = _native.Verifier.train(_examples(corpus), options, _threads.count(self.n_jobs))
        return self

    def adapt(self, corpus: Corpus, weight: float | None = None) -> Self:
        """Re-fit the model to new speakers, who get the share `weight`: by default, S / (S + 100) for S speakers."""
        if self.speakers:
            raise ValueError("the enrolled speakers would be lost; adapt first, and then enroll")
        self._trained = self._model.adapted(_examples(corpus), weight, _threads.count(self.n_jobs))
        return self

    def enroll(self, speaker: str, audio: Audio | Iterable[Audio]) -> Self:
        """Enrol a speaker from one or more recordings. A speaker who is enrolled already gains them."""
        return self.enroll_corpus({speaker: audio})

    def enroll_corpus(self, corpus: Corpus) -> Self:
        """Enrol every speaker of a corpus."""
        added = self._model.enrolled(_examples(corpus), _threads.count(self.n_jobs))
        with _ENROLLING:
            self._trained = self._model.joined(added)
        return self

    def score(self, speaker: str, audio: Audio) -> float:
        """How far the recording lies above the impostors who sound most like it and the speaker, in their spread."""
        if len(recordings := _recordings(audio)) != 1:
            raise ValueError("score takes one recording; use scores for several")
        return float(self.scores(recordings, [speaker])[0, 0])

    def scores(self, audio: Iterable[Audio], speakers: Sequence[str] | None = None) -> NDArray[np.float32]:
        """Scores of shape (speakers, recordings); by default, for every enrolled speaker."""
        names, recordings = (
            self.speakers if speakers is None else [_composed(name) for name in speakers],
            _recordings(audio),
        )
        scores = self._model.scores(names, recordings, _threads.count(self.n_jobs))
        return np.array(scores, np.float32).reshape(len(names), len(recordings))

    def save(self, path: Path) -> None:
        """Write the model and its speakers to one file, which the command line takes as MODEL and as SPEAKERS."""
        self._model.save(path)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_trained": None if self._trained is None else self._trained.to_bytes()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _trained=state["_trained"] and _native.Verifier.from_bytes(state["_trained"]))


def load(path: Path, speakers: Path | None = None) -> Verifier:
    """Read a file that `Verifier.save` or `emjay train` wrote and, if given, one that `emjay enroll` wrote."""
    verifier = Verifier()
    verifier._trained = _native.Verifier.load(path, speakers)
    verifier._options = verifier.settings
    return verifier
