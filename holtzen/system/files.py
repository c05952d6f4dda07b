"""Files that are written whole or not at all."""

import os
import stat
from contextlib import suppress
from pathlib import Path

from holtzen.ir.errors import InputError


def write_whole(path: str | os.PathLike[str], content: bytes) -> None:
    """A reader sees the old content or the new. A file that is replaced keeps its permissions."""
    try:
        mode = Path(path).stat().st_mode if Path(path).exists() else None
        if mode is None or stat.S_ISREG(mode):
            _replace(Path(os.path.realpath(path)), content, mode)
        else:
            Path(path).write_bytes(content)  # A pipe or a device has nothing to replace.
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from None


def _replace(target: Path, content: bytes, mode: int | None) -> None:
    draft = target.with_name(f".holtzen-{os.urandom(8).hex()}")
    try:
        draft.touch(0o666 if mode is None else 0o600)
        draft.write_bytes(content)
        if mode is not None:
            draft.chmod(stat.S_IMODE(mode))
        draft.replace(target)
    finally:
        with suppress(OSError):
            draft.unlink()
