"""Many queries on Bayesian networks, against pyAgrum, inside one process.

    python -m benchmarks.in_process FOLDER [NETWORK]...

FOLDER holds the bnlearn networks as `.bif` or `.bif.gz`. Times are CPU seconds on one thread, and the least
of several runs. Imports are not timed, and each run starts from the file, so nothing is cached between runs.

read       holtzen: `holtzen.compile(file)`. pyAgrum: `loadBN(file)`. Both read the same uncompressed file.
marginals  With no evidence. holtzen: `compiled.infer()`, which plans, evaluates and builds the report.
           pyAgrum: making an inference object, and `posterior` of every variable.
rows       1,000 rows drawn from the network. Each shows its leaves, less a random fifth. The posterior of
           one root is wanted, or of all variables that are not leaves. holtzen: `compiled.infer_rows`,
           compiling the circuit included. pyAgrum: making one inference object, then for each row
           `setEvidence` or `updateEvidence`, and `posterior`.

pyAgrum runs under each of `SETTINGS`, and its fastest counts. It gets a process of its own, with limits
on time and memory. The two sides' answers must agree.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import argparse
import gzip
import multiprocessing
import resource
import signal
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pyagrum

import holtzen

ROW_NETWORKS = ("alarm", "hepar2", "win95pts")
ROWS = 1000
SETTINGS = ("LazyPropagation", "VariableElimination", "ShaferShenoyInference")
MOST_SECONDS = 20
MOST_BYTES = 4 << 30
AGREEMENT = 1e-5
"""pyAgrum reads probabilities in single precision, and does not rescale rows."""


def timed(read, infer):
    """The least seconds to read, the least to infer, and the answers."""
    reading, inferring = [], []
    while len(reading) < 7 and sum(reading) + sum(inferring) < 1:
        start = time.process_time()
        model = read()
        middle = time.process_time()
        answers = infer(model)
        reading.append(middle - start)
        inferring.append(time.process_time() - middle)
    return min(reading), min(inferring), answers


def inference_for(network, setting):
    inference = getattr(pyagrum, setting)(network)
    inference.setNumberOfThreads(1)
    return inference


def peer_marginals(setting, network):
    inference = inference_for(network, setting)
    return {name: inference.posterior(name).toarray() for name in network.names()}


def peer_rows(rows, targets, setting, network):
    inference = inference_for(network, setting)
    inference.setTargets(set(targets))
    answers, shown = {name: [] for name in targets}, {}
    for row in rows:
        if setting == "LazyPropagation":
            for name in shown.keys() - row.keys():
                inference.eraseEvidence(name)
            inference.updateEvidence(shown := row)
        else:
            inference.setEvidence(row)
        for name in targets:
            answers[name].append(inference.posterior(name).toarray())
    return {name: np.array(column) for name, column in answers.items()}


def limited(connection, seconds, path, infer):
    resource.setrlimit(resource.RLIMIT_AS, (MOST_BYTES, MOST_BYTES))
    signal.alarm(seconds)  # A limit on CPU time would make its clock too coarse.
    pyagrum.setNumberOfThreads(1)
    try:
        connection.send(timed(partial(pyagrum.loadBN, str(path)), infer))
    except Exception:  # Out of memory, pyAgrum raises the base class.
        connection.send(None)


def fastest_peer(path, infer):
    """The best run and its setting, or None. A setting is stopped once it cannot be the fastest."""
    best, context = None, multiprocessing.get_context("fork")
    for setting in SETTINGS:
        seconds = int(2 * (best[0] + best[1])) + 4 if best else MOST_SECONDS
        receiver, sender = context.Pipe(duplex=False)
        process = context.Process(target=limited, args=(sender, seconds, path, partial(infer, setting)))
        process.start()
        sender.close()
        try:
            run = receiver.recv()
        except EOFError:
            run = None
        process.join()
        if run and (not best or run[1] < best[1]):
            best = (*run, setting)
    return best


def marginals_by_state(result):
    return {a.query: {o.value: o.probability for o in a.distribution} for a in result.answers}


def rows_by_state(result):
    return {answer.query: answer.distribution for answer in result.answers}


def readable(path):
    try:
        return pyagrum.loadBN(str(path))
    except pyagrum.GumException:
        return None


def race(label, path, ours, by_state, theirs):
    read, infer, result = timed(partial(holtzen.compile, path), ours)
    line = f"| {path.stem} | {label} | {read:.4f} | {infer:.4f} |"
    network = readable(path)
    peer = fastest_peer(path, theirs) if network else None
    if not peer:
        print(f"{line} | | {'over the limits' if network else 'cannot read the file'} | | | |", flush=True)
        return
    peer_read, peer_infer, expected, setting = peer
    answers = by_state(result)
    gap = max(
        np.abs(answers[name].get(state, 0) - table[..., place]).max()
        for name, table in expected.items()
        for place, state in enumerate(network.variable(name).labels())
    )
    if not gap < AGREEMENT:
        raise SystemExit(f"{path.stem}, {label}: the answers differ by {gap}")
    ratios = f"{peer_infer / infer:.2f}x | {(peer_read + peer_infer) / (read + infer):.2f}x"
    print(f"{line} {peer_read:.4f} | {peer_infer:.4f} | {setting} | {ratios} | {gap:.0e} |", flush=True)


def race_rows(path):
    network = pyagrum.loadBN(str(path))
    names = [network.variable(node).name() for node in sorted(network.nodes())]
    leaves = [name for name in names if not network.children(name)]
    root = max(names, key=lambda name: (not network.parents(name), len(network.descendants(name))))
    draws = holtzen.compile(path).sample(*leaves, n=ROWS)
    shown = np.random.default_rng(0).random((ROWS, len(leaves))) > 0.2
    rows = [
        {name: draws[name][row] for name, is_shown in zip(leaves, shown[row], strict=True) if is_shown}
        for row in range(ROWS)
    ]
    for label, targets in ("one", [root]), ("all", [name for name in names if name not in leaves]):
        ours = partial(our_rows, rows, targets)
        race(f"rows, {label}", path, ours, rows_by_state, partial(peer_rows, rows, targets))


def our_rows(rows, targets, compiled):
    return compiled.infer_rows(targets, rows=rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("networks", nargs="*", help="by default, all in the folder")
    parser.add_argument("--only", choices=["marginals", "rows"])
    arguments = parser.parse_intermixed_args()
    print(
        "| network | task | read | infer | pyAgrum read | infer | setting | speed-up | with reading | gap |"
    )
    print("|---" * 10 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        for source in sorted(arguments.folder.glob("*.bif*")):
            path = Path(scratch, source.name.removesuffix(".gz"))
            if arguments.networks and path.stem not in arguments.networks:
                continue
            content = source.read_bytes()
            path.write_bytes(gzip.decompress(content) if source.suffix == ".gz" else content)
            if arguments.only != "rows":
                race("marginals", path, holtzen.Compiled.infer, marginals_by_state, peer_marginals)
            if arguments.only != "marginals" and path.stem in ROW_NETWORKS:
                race_rows(path)


if __name__ == "__main__":
    main()
