"""Models written as a newcomer would write them, against peers restructured by hand.

The expected values are those of `peers/numpy/solve.py`, or of pyAgrum on the four networks. Where no peer has been
written, that NumPy solution is the rival. It costs little more than importing NumPy, so it sets no target.
"""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks import untuned_inputs
from benchmarks.benchmark import MODELS, Benchmark, Peer, Query, Target
from benchmarks.workbench import Workbench

# For each model: its rival, and its queries.
EXACT = {
    "fault_tree": ("pyagrum", {"top": 6.964918830664942e-05}),
    "pedigree": ("pyagrum", {"carrier": 0.18407050873106623}),
    "ising": ("pyagrum", {"pixel[5][5]": 0.0981868847060722}),
    "diagnosis": ("pyagrum", {"ill[0]": 0.8211383578037095}),
    "random_graph": ("problog", {"ok": 0.9539588314891255}),
    "birthday": ("webppl", {"shared": 0.994122660865348}),
    "blackjack": ("webppl", {"win": 0.41391672764290005}),
    "coupons": ("webppl", {"complete": 0.936320629227927}),
    "queue": ("webppl", {"lost > 0": 0.19526468008698147, "E[waiting]": 6.845566029196724}),
    "streak": ("webppl", {"longest >= 8": 0.31969791376289636}),
    "snakes": ("webppl", {"square == 100": 0.7432656202498463}),
    "drunkard": ("webppl", {"home": 0.5546192982665155}),
    "urn": ("webppl", {"E[red]": 203 / 3}),
    "ruin": ("webppl", {"money == 0": 0.7151039920249985}),
    "hamming": ("numpy", {"ok": 0.9646616850878742}),
    "dice_order": ("numpy", {"highest == 6": 0.9957872797669126, "E[median]": 3.5}),
    "poker": ("numpy", {"flush": 0.0019807923169267707, "one_pair": 0.4225690276110444}),
    "likeliest_coins": ("numpy", {"MAP[coins]": 1.9274320208103272e-07}),
    "product_sign": ("numpy", {"x * y > 0": 0.49950037475015613}),
    "epidemic": ("numpy", {"healthy < 30": 0.6555791997961873}),
    "secret_santa": ("numpy", {"own == 0": 0.3678794642857144}),
    "tournament": ("numpy", {"winner == 19": 0.04398889555505713}),
    "portfolio": ("numpy", {"loss > 100000": 0.09283858570233483}),
    "yahtzee": ("numpy", {"most >= 5": 0.21594347226456}),
    "bins": ("numpy", {"max(load) >= 6": 0.24230161822721963}),
    "generated": ("numpy", {"last": 0.447379964789162}),
}
INEXACT = {
    "kalman": ("numpy", [Query("E[position]", 19.120952341173314, deviation=0.9)]),
    "election": ("numpy", [Query("votes > 270", 0.11233961769228383)]),
    "desk": (
        "numpy",
        [Query("E[waiting]", 3.624478599150829, 4.5), Query("waiting > 10", 0.08342870089450419)],
    ),
    # By Gauss-Hermite rules over each ability, and importance sampling over the difficulties.
    "item_response": ("numpyro", [Query("E[ability[0]]", -1.8804, deviation=0.55, slack=0.001)]),
    "overdispersed": ("numpyro", [Query("E[mean]", 1.1097885153899512, deviation=0.033)]),
    "robust_walk": ("numpyro", [Query("E[level]", -1.8030647207041752, deviation=0.45)]),
    "volatility": ("numpyro", [Query("E[h]", -0.5306393496865618, deviation=0.52)]),
}
PEER_SECONDS = 20


def benchmarks(workbench: Workbench) -> Iterator[Benchmark]:
    for name, (rival, expected) in EXACT.items():
        yield _benchmark(workbench, name, rival, [Query(*query) for query in expected.items()])
    for name, (rival, queries) in INEXACT.items():
        yield _benchmark(workbench, name, rival, queries)


def _benchmark(workbench: Workbench, name: str, rival: str, queries: list[Query]) -> Benchmark:
    stem = workbench.scratch / name
    data = [stem.with_suffix(".json")] if hasattr(untuned_inputs, name) else []
    is_generated = name == "generated"
    return Benchmark(
        name,
        stem.with_suffix(".py") if is_generated else MODELS / "untuned" / f"{name}.py",
        queries,
        [_peer(workbench, name, rival, data)],
        Target(ratio=None if rival == "numpy" else 1),
        options=["--data", *data] if data and not is_generated else (),
        must_be_exact=name in EXACT,
        peer_timeout=PEER_SECONDS,
        prepare=partial(_write_inputs, stem) if data else lambda: None,
    )


def _peer(workbench: Workbench, name: str, rival: str, data: list[Path]) -> Peer:
    if rival == "numpy":
        return workbench.numpy("solve", name, *data)
    if rival == "webppl":
        return workbench.webppl("untuned", "--model", name)
    if rival == "problog":
        return workbench.problog(workbench.scratch / name, "--minimize")
    return (workbench.pyagrum if rival == "pyagrum" else workbench.numpyro)("untuned", name, *data)


def _write_inputs(stem: Path) -> None:
    inputs = getattr(untuned_inputs, stem.name)()
    stem.with_suffix(".json").write_text(json.dumps(inputs))
    if stem.name == "generated":
        stem.with_suffix(".py").write_text(untuned_inputs.generated_program())
    if stem.name == "random_graph":
        stem.with_suffix(".pl").write_text(untuned_inputs.reachability_clauses(inputs["edges"]))
