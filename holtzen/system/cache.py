"""Bytes that are slow to make, kept in the user's private cache folder. Any fault there only costs time."""

import os
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from holtzen.ir.errors import InputError
from holtzen.system.files import write_whole


def cached(name: str, recipe: str, make: Callable[[], bytes]) -> bytes:
    """`recipe` holds everything that the bytes depend on."""
    folder = _private_folder()
    if folder is None:
        return make()
    path = folder / f"{name}-{zlib.crc32(recipe.encode()):08x}"
    with suppress(OSError):
        stored = path.read_bytes()
        if stored[:4] == _checksum(recipe, stored[4:]):
            return stored[4:]
    content = make()
    with suppress(InputError):
        write_whole(path, _checksum(recipe, content) + content)
    return content


def _checksum(recipe: str, content: bytes) -> bytes:
    return zlib.crc32(recipe.encode() + content).to_bytes(4)


def _private_folder() -> Path | None:
    """Entries are unpickled, so nobody else may be able to write there."""
    try:
        base = Path(os.environ.get("XDG_CACHE_HOME", ""))
        folder = (base if base.is_absolute() else Path.home() / ".cache") / "holtzen"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = folder.stat()
    except OSError, RuntimeError:
        return None
    shared = os.name == "posix" and (status.st_uid != os.getuid() or status.st_mode & 0o022)
    return None if shared else folder
