#!/usr/bin/env python3
"""Time `emjay run` beside Kaldi's recipe, from audio to scores, and measure the errors of both."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any


def measure(command: list[Any]) -> tuple[float, float, bytes]:
    """Seconds, the peak memory of the largest process in MiB, and the output."""
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        output = process.stdout.read() if process.stdout else b""
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command[0]} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1024, output


def describe(name: str, seconds: float, memory: float, report: dict[str, Any]) -> None:
    print(
        f"{name:14} {seconds:6.1f} s {memory:5.0f} MiB  EER {report['eer']:.2%}  minDCF {report['min_dcf']:.3f}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="a folder that `emjay run` takes")
    parser.add_argument("--env", required=True, help="the folder given to ./install")
    parser.add_argument("--program", default=Path(sys.executable).with_name("emjay"), help="the emjay to time")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as out:
        peer, memory, _ = measure([Path(__file__).with_name("kaldi_recipe"), args.env, args.corpus, out])
        evaluation = [args.program, "eval", f"{out}/scores.txt", "--trials", args.corpus / "trials.txt", "--json"]
        describe("Kaldi", peer, memory, json.loads(measure(evaluation)[2]))
        runs = []
        for seed in range(5):
            seconds, memory, output = measure(
                [args.program, "run", args.corpus, "-o", out, "--json", "--threads=2", f"--seed={seed}"]
            )
            runs.append((seconds, memory, json.loads(output)))
            describe(f"emjay, seed {seed}", *runs[-1])
    own = statistics.mean(run[0] for run in runs)
    errors = {key: statistics.mean(run[2][key] for run in runs) for key in ("eer", "min_dcf")}
    describe("emjay, mean", own, max(run[1] for run in runs), errors)
    print(f"emjay is {peer / own:.1f} times as fast")


if __name__ == "__main__":
    main()
