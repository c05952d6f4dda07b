"""Where the peers and the input files are on this machine."""

import shutil
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from benchmarks.benchmark import PEERS, Peer


@dataclass(frozen=True)
class Workbench:
    peer_python: str
    webppl_command: str
    networks: Path | None
    datasets: Path | None
    scratch: Path

    def numpy(self, script: str, *arguments: str | Path) -> Peer:
        return self._python_peer("NumPy", ("numpy",), f"numpy/{script}.py", *arguments)

    def pyagrum(self, script: str, *arguments: str | Path) -> Peer:
        return self._python_peer("pyAgrum", ("pyagrum",), f"pyagrum/{script}.py", *arguments)

    def numpyro(self, script: str, *arguments: str | Path, name: str = "NumPyro") -> Peer:
        return self._python_peer(name, ("numpyro", "funsor"), f"numpyro/{script}.py", *arguments)

    def problog(self, program: str | Path, *options: str, name: str = "ProbLog") -> Peer:
        path = PEERS / "problog" / f"{program}.pl"
        return self._python_peer(name, ("problog", "pysdd"), "problog/solve.py", path, *options)

    def storm(self, model: str, formula: str, mode: str) -> Peer:
        path = PEERS / "storm" / f"{model}.prism"
        return self._python_peer(f"Storm ({mode})", ("stormpy",), "storm/check.py", path, formula, mode)

    def webppl(self, program: str, *arguments: str) -> Peer:
        command = [self.webppl_command, str(PEERS / "webppl" / f"{program}.wppl"), "--", *arguments]
        return Peer("WebPPL", command, installed=shutil.which(self.webppl_command) is not None)

    def _python_peer(self, name: str, modules: tuple[str, ...], script: str, *arguments: str | Path) -> Peer:
        installed = all(_can_import(self.peer_python, module) for module in modules)
        return Peer(name, [self.peer_python, PEERS / script, *arguments], installed)


def locate(folder: Path | None, name: str, option: str) -> tuple[Path, str | None]:
    """The path of an input file, and the reason to skip its benchmark if it is absent."""
    if folder is None:
        return Path(name), f"no {option} folder"
    path = folder / name
    return path, None if path.is_file() else f"no {name} in {option}"


@cache
def _can_import(python: str, module: str) -> bool:
    if shutil.which(python) is None:
        return False
    probe = f"import importlib.util, sys; sys.exit(importlib.util.find_spec({module!r}) is None)"
    return subprocess.run([python, "-c", probe], capture_output=True).returncode == 0
