"""Packages that only some conversions need."""

from __future__ import annotations

from importlib import import_module
from typing import Any


def optional(package: str, purpose: str) -> Any:
    try:
        return import_module(package)
    except ImportError as error:
        raise ImportError(f"{purpose} needs {package}: run `pip install {package}`") from error
