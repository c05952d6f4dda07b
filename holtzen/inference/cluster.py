"""The workers of a Dask scheduler, as an executor."""

import time

from holtzen.ir.errors import InputError, NoAnswer

_CONNECTION_SECONDS = 10
_PATIENCE_SECONDS = 30
_CHECK_SECONDS = 2


class Cluster:
    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError(
                "a scheduler needs Dask", advice="Install holtzen with its `dask` extra."
            ) from None
        try:
            self._client = Client(address, timeout=_CONNECTION_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            advice = "Start one with `dask scheduler`, and give the address that it prints."
            raise InputError(f"cannot reach the scheduler {address}: {error}", advice=advice) from None
        self._address = address
        self._checked = time.monotonic()
        self._deserted: float | None = None
        self.executor = self._client.get_executor(pure=False)

    def require_workers(self) -> None:
        """Dask would wait for one for ever."""
        now = time.monotonic()
        if now > self._checked + _CHECK_SECONDS:
            self._checked = now
            self._deserted = None if self._client.nthreads() else self._deserted or now
        if self._deserted and now > self._deserted + _PATIENCE_SECONDS:
            cause = f"the scheduler {self._address} has had no worker for {_PATIENCE_SECONDS} s"
            raise NoAnswer(cause, advice=f"Start one with `dask worker {self._address}`.")

    def close(self) -> None:
        self._client.close()
