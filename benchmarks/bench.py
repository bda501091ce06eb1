#!/usr/bin/env python3
"""Time the peers on the shared workloads. See README.md."""

import argparse
import importlib
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

HERE = Path(__file__).resolve().parent
DIAG, FULL = "gmm-diag-512 gmm-diag-2048", "gmm-full gmm-small"
FACTORS = "jfa isv ivector-train ivector-extract score"
WORKLOADS = f"sgemm dgemm {DIAG} {FULL} stats {FACTORS} plda-train plda-score mfcc".split()


class Peer(NamedTuple):
    python: str  # the sub-folder of --env whose interpreter runs it
    module: str
    variant: str
    workloads: str


PEERS = {
    "emjay": Peer("py", "peer_emjay", "", f"{DIAG} {FULL} stats mfcc"),
    "numpy": Peer("py", "peer_numpy", "", f"sgemm dgemm {DIAG} {FULL} stats {FACTORS}"),
    "torch": Peer("torch", "peer_torch", "", f"sgemm dgemm {DIAG} stats"),
    "sklearn-f32": Peer("py", "peer_sklearn", "float32", f"{DIAG} {FULL}"),
    "sklearn-f64": Peer("py", "peer_sklearn", "float64", f"{DIAG} {FULL}"),
    "armadillo-f32": Peer("py", "peer_native", "float32", f"{DIAG} {FULL}"),
    "armadillo-f64": Peer("py", "peer_native", "float64", f"{DIAG} {FULL}"),
    "kaldi": Peer("py", "peer_kaldi", "", f"{DIAG} stats ivector-train ivector-extract plda-train plda-score mfcc"),
    "kaldi-gselect": Peer("py", "peer_kaldi", "gselect", DIAG),
    "kaldi-lib": Peer("py", "peer_native", "kaldi", f"{FULL} ivector-train ivector-extract"),
    "kaldi-native-fbank": Peer("py", "peer_fbank", "", "mfcc"),
    "bob": Peer("bob", "peer_bob", "", f"{DIAG} stats {FACTORS}"),
    "pomegranate": Peer("torch", "peer_pomegranate", "", f"{DIAG} {FULL}"),
    "sidekit": Peer(
        "torch", "peer_sidekit", "", f"{DIAG} stats jfa ivector-train ivector-extract plda-train plda-score"
    ),
}


def work(args: argparse.Namespace) -> None:
    """Inside the peer's own interpreter: repeat one workload, and print the best run last."""
    workloads = importlib.import_module("workloads")
    peer, (name,) = PEERS[args.peer[0]], args.workloads
    function = "gmm" if name.startswith("gmm") else "gemm" if name.endswith("gemm") else name.replace("-", "_")
    case = getattr(importlib.import_module(peer.module), function)
    times, start = [], time.perf_counter()
    while not times or (len(times) < args.repeat and time.perf_counter() - start < args.budget):
        with tempfile.TemporaryDirectory() as scratch:
            run = workloads.Run(name, peer.variant, args.env, args.data, Path(scratch))
            check = case(run)
        times.append(run.seconds)
    print("\n" + json.dumps({"seconds": min(times), "runs": times, "check": check, "note": "; ".join(run.notes)}))


def measure(args: argparse.Namespace, workload: str, peer: str) -> dict[str, Any]:
    env = {k: v for k, v in os.environ.items() if k not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")}
    env |= {f"{library}_NUM_THREADS": "2" for library in ("OMP", "OPENBLAS", "MKL")}
    command = [args.env / PEERS[peer].python / "bin/python", "-B", HERE / "bench.py", workload, "--worker"]
    command += [f"--{k}={getattr(args, k)}" for k in ("env", "data", "repeat", "budget")] + [f"--peer={peer}"]
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    if done.returncode:
        print(done.stderr[-2000:], file=sys.stderr)
        return {"error": f"exit status {done.returncode}"}
    return json.loads(done.stdout.splitlines()[-1])


def describe(row: dict[str, Any]) -> str:
    head = f"{row['workload']:16} {row['peer']:19}"
    if "error" in row:
        return f"{head} FAILED: {row['error']}"
    check = "-" if row["check"] is None else f"{row['check']:.7g}"
    ratio = f"{row['ratio']:6.1f} x emjay" if "ratio" in row else " " * 14
    return (
        f"{head} {row['seconds']:9.4f} s {ratio}  best of {len(row['runs'])}  check {check:12} {row['note']}".rstrip()
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help=f"names or prefixes of: {' '.join(WORKLOADS)}")
    parser.add_argument("--env", type=os.path.abspath, required=True, help="the folder given to ./install")
    parser.add_argument("--data", type=os.path.abspath, required=True, help="data folder, filled on first use")
    parser.add_argument("--peer", action="append", choices=PEERS, help="may be repeated; default all")
    parser.add_argument("--repeat", type=int, default=3, help="runs to take the best of")
    parser.add_argument("--budget", type=float, default=float("inf"), help="start no repeat after this many seconds")
    parser.add_argument("--json", action="store_true", help="print one JSON object per line")
    parser.add_argument("--worker", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_intermixed_args()
    args.env, args.data = Path(args.env), Path(args.data)
    if args.worker:
        work(args)
        return 0
    for prefix in args.workloads:
        if not any(name.startswith(prefix) for name in WORKLOADS):
            parser.error(f"unknown workload {prefix}")
    if not (args.data / "complete").exists():
        subprocess.run([args.env / "py/bin/python", "-B", HERE / "workloads.py", args.data], check=True)
    failed = False
    for workload in (name for name in WORKLOADS if name.startswith(tuple(args.workloads or [""]))):
        own = None
        for peer in (
            name for name in PEERS if name in (args.peer or PEERS) and workload in PEERS[name].workloads.split()
        ):
            row = {"workload": workload, "peer": peer} | measure(args, workload, peer)
            own = row.get("seconds") if peer == "emjay" else own
            if own and "seconds" in row:
                row["ratio"] = row["seconds"] / own
            failed |= "error" in row
            print(json.dumps(row) if args.json else describe(row), flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
