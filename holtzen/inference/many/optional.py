"""Packages that only some conversions need."""

from importlib import import_module
from typing import Any

from holtzen.ir.errors import InputError


class MissingPackage(InputError, ImportError):
    pass


def optional(package: str, purpose: str) -> Any:
    try:
        return import_module(package)
    except ImportError as error:
        raise MissingPackage(f"{purpose} needs {package}: run `pip install {package}`") from error
