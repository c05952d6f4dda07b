"""A worker's side: it runs the calls that it is sent, one at a time. `python -m` starts it."""

import gc
import io
import os
import pickle
import sys
from collections.abc import Callable, Sequence
from typing import IO, Any, NoReturn

import cloudpickle  # type: ignore[import-untyped, unused-ignore]

from holtzen.system import children


def packed(value: object) -> bytes:
    return bytes(cloudpickle.dumps(value))


def request(function: Callable[..., Any], arguments: Sequence[Any], shared: Sequence[Any] = ()) -> bytes:
    """Where the result refers to one of the `shared` objects, it comes back as that object, not as a copy."""
    return packed((function, arguments, shared))


def _attempt(function: Callable[..., Any], arguments: Sequence[Any]) -> tuple[Any, Exception | None]:
    try:
        return function(*arguments), None
    except Exception as error:
        return None, error


def execute(call: bytes) -> bytes:
    function, arguments, shared = pickle.loads(call)
    outcome = _attempt(function, arguments)
    reply, places = io.BytesIO(), {id(own): place for place, own in enumerate(shared)}

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def persistent_id(self, value: Any) -> int | None:
            return places.get(id(value))

    (Pickler if shared else cloudpickle.Pickler)(reply).dump(outcome)
    return reply.getvalue()


def result(reply: bytes, shared: Sequence[Any] = ()) -> Any:
    """What the call returned. What it raised is raised here."""

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, place: int) -> Any:
            return shared[place]

    value, error = Unpickler(io.BytesIO(reply)).load()
    if error:
        raise error
    return value


def send(pipe: IO[bytes], message: bytes) -> None:
    pipe.write(len(message).to_bytes(8))
    pipe.write(message)
    pipe.flush()


def receive(pipe: IO[bytes]) -> bytes:
    size = int.from_bytes(pipe.read(8))
    message = pipe.read(size)
    if not size or len(message) < size:
        raise EOFError
    return message


def serve(calls: int, replies: int, lifeline: int | None) -> NoReturn:
    try:
        if lifeline is not None:
            children.die_with(lifeline)
        children.supervised = True
        os.dup2(2, 1)  # What an engine prints must not pass for a result.
        source, sink = os.fdopen(calls, "rb"), os.fdopen(replies, "wb")
        while True:
            send(sink, pickle.dumps(_attempt(*pickle.loads(receive(source)))))
    finally:
        os._exit(1)


if __name__ == "__main__":
    gc.set_threshold(200_000, 50, 100)
    serve(os.dup(0), os.dup(1), int(sys.argv[1]) if sys.argv[1:] else None)
