"""Writes a plugin in Python 3.10 or later, on bindings that its host generates.

Subclass an interface from the bindings, and pass the class to `serve`. Methods run on threads,
several at once. A stream is any iterable, and a handle is an object of an interface's class. One
from the host is released when the last reference to it goes.

The protocol needs stdout, so importing this module sends `print` to stderr.

SPDX-License-Identifier: MIT OR Apache-2.0
"""

from __future__ import annotations

import abc
import base64
import collections
import contextlib
import dataclasses
import enum
import functools
import inspect
import itertools
import json
import os
import queue
import sys
import threading
import traceback
import types
import typing
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, ClassVar, Literal, NoReturn, TypeVar

sys.stdout = sys.stderr

T = TypeVar("T")
Json = dict[str, Any]


class Error(Exception):
    """An error for the host, or from it. `data` is a value of the method's own error type."""

    def __init__(self, message: str, *, code: str | None = None, data: Any = None):
        super().__init__(message)
        self.code, self.data = code, data
        self.causes: list[str] = []

    def data_as(self, hint: Any) -> Any:
        """The data of an error from the host, as a type from the bindings."""
        return _decode(hint, self.data, [])


class Object(abc.ABC):
    """The base of every interface."""

    _interface: ClassVar[tuple[str, str, dict[str, Callable[..., Any]]]]


class Context:
    """What an instance knows of its host."""

    def __init__(self, request: Json, refs: list[Any]):
        self.host_name: str = request["host"]["name"]
        self.host_version: str | None = request["host"].get("version")
        self._instance, self._services = request["instance"], request.get("services", [])
        self._refs = refs

    def log(self, level: Literal["error", "warn", "info", "debug"], message: str) -> None:
        """Writes to the host's log."""
        _notify("$log", instance=self._instance, level=level, message=message)

    def service(self, interface: Callable[..., T]) -> T:
        """The host's service with this interface."""
        kind, version, _ = typing.cast(Any, interface)._interface
        for at, it in enumerate(self._services):
            if (it["kind"], it["interface"].split(".")[0]) == (kind, version.split(".")[0]):
                return typing.cast(T, _decode(interface, {"$ref": at}, self._refs))
        message = f"{self.host_name} provides no {kind} service of version {version}"
        raise Error(message, code="plugin.not-found")


def cancelled() -> bool:
    """Whether the call or the stream that this thread serves is no longer wanted."""
    return _thread.call.cancelled.is_set()


def sleep(seconds: float) -> None:
    """Sleeps, or raises the error `plugin.cancelled` as soon as the call is cancelled."""
    if _thread.call.cancelled.wait(seconds):
        raise _cancellation()


def serve(plugins: Mapping[str, type[Object]]) -> NoReturn:
    """Serves these classes under their full names, until the host is done.

    A class's `__init__` takes nothing, or the configuration and a `Context`. The configuration is
    read as the type that it is annotated with, such as a dataclass.
    """
    if sys.stdin.isatty():
        sys.exit("This is a plugin. Install it with its host's `plugin add FOLDER`.")
    # Neither C code nor a child process can reach the protocol's pipes after this.
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.setrecursionlimit(10_000)
    threading.stack_size(16 << 20)
    sys.unraisablehook = lambda it: _notify("$log", level="error", message=repr(it.exc_value))
    server = _Server(plugins)

    def write() -> None:
        for line in iter(_outbox.get, b""):
            answers.write(line)
            answers.flush()

    writer = threading.Thread(target=write, daemon=True)
    writer.start()
    for line in filter(bytes.strip, requests):
        server.receive(json.loads(line))
    for call in list(server.calls.values()):
        call.cancel()
    _outbox.put(b"")
    writer.join(1)
    sys.stderr.flush()
    os._exit(0)


# What the bindings are made with.

_names: collections.ChainMap[str, Any] = collections.ChainMap()


def interface(kind: str, version: str) -> Callable[[T], T]:
    """Marks a class as an interface."""

    def mark(cls: Any) -> Any:
        own = {name: it for name, it in vars(cls).items() if inspect.isfunction(it)}
        cls._interface = (kind, version, {_wire(cls, name): it for name, it in own.items()})
        _names.maps.append(vars(sys.modules[cls.__module__]))
        return cls

    return mark


def renamed(**names: str) -> Callable[[T], T]:
    """Gives the names that fields, methods or arguments have in a message."""
    return _marker("_renamed", names)


def variant(
    name: str,
    holds: Literal["nothing", "value", "fields"],
    tag: str | None = None,
    content: str | None = None,
) -> Callable[[T], T]:
    """Marks a dataclass as one case of a union. `tag` and `content` are serde's."""
    return _marker("_variant", (name, holds, tag, content))


def _marker(attribute: str, value: Any) -> Callable[[T], T]:
    def mark(target: T) -> T:
        setattr(target, attribute, value)
        return target

    return mark


def _wire(owner: Any, name: str) -> str:
    return str(getattr(owner, "_renamed", {}).get(name, name))


# Values. Encoding goes by a value's class, and decoding by an annotation.

_hints = functools.cache(typing.get_type_hints)


def _misfit(message: str) -> Error:
    return Error(message, code="plugin.encoding")


def _encode(value: Any, refs: list[Any]) -> Any:
    if isinstance(value, enum.Enum):
        return value.value
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, bytes | bytearray):
        return base64.b64encode(value).decode()
    if isinstance(value, Mapping):
        return {_encode(key, refs): _encode(item, refs) for key, item in value.items()}
    if isinstance(value, Collection) and not isinstance(value, range):
        return [_encode(item, refs) for item in value]
    if isinstance(value, Object | Remote | Iterable):
        named = getattr(value, "_remote", value)
        refs.append(_Producer(value) if isinstance(value, Iterable) else named)
        return {"$ref": len(refs) - 1}
    if not dataclasses.is_dataclass(value):
        raise _misfit(f"a {type(value).__name__} can't be sent")
    body: Any = {
        _wire(value, field.name): _encode(item, refs)
        for field in dataclasses.fields(value)
        if (item := getattr(value, field.name)) is not None or field.default is not None
    }
    if not (case := getattr(value, "_variant", None)):
        return body
    name, holds, tag, content = case
    body = body["value"] if holds == "value" else body
    if tag is None:
        return name if holds == "nothing" else {name: body}
    return {tag: name, **({content: body} if content and holds != "nothing" else body or {})}


def _decode(hint: Any, value: Any, refs: list[Any]) -> Any:
    if isinstance(hint, str | typing.ForwardRef):
        hint = _names[getattr(hint, "__forward_arg__", str(hint))]
    origin, args = typing.get_origin(hint) or hint, typing.get_args(hint)
    if origin in (typing.Union, types.UnionType):
        return _decode_union(args, value, refs)
    if hint is Any and not refs or value is None and hint in (None, types.NoneType):
        return value
    at = value.get("$ref") if isinstance(value, dict) else None
    ref = refs[at] if type(at) is int and 0 <= at < len(refs) else None
    if origin in (Iterable, Any) and isinstance(ref, _Producer):
        return ref.take()
    if origin in (Iterable, Any) and isinstance(ref, Remote) and ref._kind == "stream":
        return _Reader(ref, args[0] if args else Any)
    if hint is Any:
        if ref is None and isinstance(value, list | dict):
            return _decode(list[Any] if isinstance(value, list) else dict[str, Any], value, refs)
        return value if ref is None else ref
    if hasattr(origin, "_interface") and ref is not None:
        return _proxy(origin)(ref) if isinstance(ref, Remote) else ref
    if origin in (list, Iterable) and isinstance(value, list):
        return [_decode(args[0], item, refs) for item in value]
    if origin is tuple and isinstance(value, list) and len(value) == len(args):
        return tuple(_decode(arg, item, refs) for arg, item in zip(args, value))
    if origin in (bool, int, float, str) and type(value) is origin:
        return value
    if dataclasses.is_dataclass(origin):
        return _decode_class(origin, value, refs)
    with contextlib.suppress(ValueError):
        if origin is dict and isinstance(value, dict):
            return {args[0](key): _decode(args[1], it, refs) for key, it in value.items()}
        if origin is bytes and isinstance(value, str | None):
            return base64.b64decode(value or "", validate=True)
        if origin is float and type(value) is int or isinstance(origin, enum.EnumMeta):
            return origin(value)
    raise _misfit(f"expected {getattr(origin, '__name__', origin)}, and got {value!r:.80}")


def _decode_union(members: tuple[Any, ...], value: Any, refs: list[Any]) -> Any:
    if value is None and types.NoneType in members:
        return None
    problem = f"{value!r:.80} fits none of the cases"
    members = tuple(it for it in members if it is not types.NoneType and _has_tag(it, value))
    for member in members:
        try:
            return _decode(member, value, refs)
        except Error:
            if len(members) == 1:
                raise
    raise _misfit(problem)


def _has_tag(cls: Any, value: Any) -> bool:
    if not hasattr(cls, "_variant"):
        return True
    name, holds, tag, _ = cls._variant
    if tag is None and holds == "nothing":
        return bool(value == name)
    return isinstance(value, dict) and (name in value if tag is None else value.get(tag) == name)


def _decode_class(cls: Any, value: Any, refs: list[Any]) -> Any:
    if not _has_tag(cls, value):
        raise _misfit(f"{value!r:.80} is not a {cls.__name__}")
    if hasattr(cls, "_variant"):
        name, holds, tag, content = cls._variant
        if holds == "nothing":
            return cls()
        if tag is None or content is not None:
            value = value.get(name if tag is None else content)
        else:
            value = {key: item for key, item in value.items() if key != tag}
        value = {"value": value} if holds == "value" else value
    absent = dataclasses.MISSING
    fields = dataclasses.fields(cls)
    defaults = [it.name for it in fields if (it.default, it.default_factory) != (absent, absent)]
    return cls(**_decode_members(cls, value, refs, defaults))


def _decode_members(owner: Any, value: Any, refs: list[Any], defaults: list[str]) -> Json:
    """The fields of a dataclass, or the arguments of a method."""
    if not isinstance(value, dict):
        raise _misfit(f"expected an object, and got {value!r:.80}")
    members: Json = {}
    for name, hint in _hints(owner).items():
        wire = _wire(owner, name)
        if wire in value and name != "return":
            try:
                members[name] = _decode(hint, value[wire], refs)
            except Error as error:
                raise _misfit(f"`{wire}`: {error}") from None
        elif name != "return" and name not in defaults:
            if types.NoneType not in typing.get_args(hint):
                raise _misfit(f"`{wire}` is missing")
            members[name] = None
    return members


# Calls to the host.

_outbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()
_answers: dict[int, queue.SimpleQueue[tuple[Json, list[Any]]]] = {}
_lent: dict[int, Any] = {}
_even_numbers = itertools.count(2, 2)


class _Call:
    """The request or the stream that a thread serves."""

    def __init__(self, depth: int = 0):
        self.depth, self.cancelled = depth, threading.Event()
        self._hooks: set[Callable[[], None]] = set()

    def cancel(self) -> None:
        self.cancelled.set()
        for hook in list(self._hooks):
            hook()

    @contextlib.contextmanager
    def on_cancel(self, hook: Callable[[], None]) -> Iterator[None]:
        self._hooks.add(hook)
        if self.cancelled.is_set():
            hook()
        try:
            yield
        finally:
            self._hooks.discard(hook)


class _Thread(threading.local):
    call = _Call()


_thread = _Thread()


def _cancellation() -> Error:
    return Error("the call was cancelled", code="plugin.cancelled")


def _send(message: Json, refs: Collection[Any] = ()) -> None:
    numbers = [it._number if isinstance(it, Remote) else next(_even_numbers) for it in refs]
    kinds = ["stream" if isinstance(it, _Producer) else "handle" for it in refs]
    listed = {"refs": [{kind: n} for kind, n in zip(kinds, numbers)]} if refs else {}
    try:
        whole = {"jsonrpc": "2.0", **message, **listed}
        line = json.dumps(whole, ensure_ascii=False, allow_nan=False).encode()
    except (TypeError, ValueError) as error:
        raise _misfit(str(error)) from None
    _lent.update((n, it) for n, it in zip(numbers, refs) if not isinstance(it, Remote))
    _outbox.put(line + b"\n")


def _notify(method: str, **params: Any) -> None:
    _send({"method": method, "params": params})


def _error_of(details: Json, message: str) -> Error:
    error = Error(message, code=details.get("code"), data=details.get("data"))
    error.causes = details.get("causes") or []
    return error


class Remote:
    """One of the host's objects. A handle in a value of type `Any` is one of these."""

    def __init__(self, kind: str, number: int):
        self._kind, self._number = kind, number

    def __del__(self) -> None:
        _notify("$destroy", instance=self._number)

    def call(self, method: str, args: Json, returns: Any = Any) -> Any:
        """Calls a method with its arguments by name."""
        if cancelled():
            raise _cancellation()
        number, call, refs = next(_even_numbers), _thread.call, list[Any]()
        params = {"instance": self._number, "args": _encode(args, refs)}
        _answers[number] = queue.SimpleQueue()
        try:
            _send({"id": number, "method": method, "params": params, "depth": call.depth}, refs)
            with call.on_cancel(lambda: _notify("$cancel", id=number)):
                answer, refs = _answers[number].get()
        finally:
            del _answers[number]
        if "error" in answer:
            raise _error_of(answer["error"].get("data") or {}, answer["error"]["message"])
        return _decode(returns, answer.get("result"), refs)


@functools.cache
def _proxy(cls: Any) -> Any:
    """A subclass of an interface whose methods call the host."""

    def forward(name: str, declared: Callable[..., Any]) -> Callable[..., Any]:
        bind, returns = inspect.signature(declared).bind, _hints(declared)["return"]

        def method(self: Any, /, *args: Any, **named: Any) -> Any:
            _, *given = bind(self, *args, **named).arguments.items()
            return self._remote.call(name, {_wire(declared, k): it for k, it in given}, returns)

        return method

    def start(self: Any, remote: Remote) -> None:
        self._remote = remote

    methods = {it.__name__: forward(name, it) for name, it in cls._interface[2].items()}
    return type(cls.__name__, (cls,), {**methods, "__init__": start})


# Streams.


@dataclasses.dataclass
class _Batch:
    items: list[Any]
    error: Json | None = None
    done: bool = False


class _Reader(Iterator[Any]):
    """A stream from the host. An item that is an error is raised, and the stream goes on."""

    def __init__(self, remote: Remote, item: Any):
        self._source: Remote | None = remote
        self._batch = _batch_of(item)
        self._ready: collections.deque[Any] = collections.deque()

    def __next__(self) -> Any:
        while not self._ready:
            source, self._source = self._source, None
            if source is None:
                raise StopIteration
            batch = source.call("$next", {}, self._batch)
            self._source = None if batch.done else source
            self._ready.extend(batch.items)
            if batch.error:
                self._ready.append(_error_of(batch.error, batch.error["message"]))
        if isinstance(self._ready[0], Error):
            raise self._ready.popleft()
        return self._ready.popleft()


@functools.cache
def _batch_of(item: Any) -> type:
    return dataclasses.make_dataclass("Batch", [("items", list[item])], bases=(_Batch,))


class _Producer:
    """A stream of ours. From the first `$next`, a thread runs it a bounded way ahead."""

    AHEAD = 256

    def __init__(self, items: Iterable[Any]):
        self._items: Iterable[Any] | None = items
        self._call, self._changed, self._batch = _Call(), threading.Condition(), _Batch([])

    def take(self) -> Iterable[Any]:
        items, self._items = self._items, None
        return () if items is None else items

    def next(self) -> _Batch:
        if self._items is not None:
            self._call.depth = _thread.call.depth
            threading.Thread(target=self._run, args=[self.take()], daemon=True).start()
        with _thread.call.on_cancel(self._wake), self._changed:
            self._changed.wait_for(lambda: cancelled() or self._batch != _Batch([]))
            if cancelled():
                raise _cancellation()
            batch, self._batch = self._batch, _Batch([], done=self._batch.done)
            self._changed.notify_all()
            return batch

    def stop(self) -> None:
        self._call.cancel()
        self._wake()

    def _wake(self) -> None:
        with self._changed:
            self._changed.notify_all()

    def _has_room(self) -> bool:
        return cancelled() or len(self._batch.items) < self.AHEAD and not self._batch.error

    def _run(self, items: Iterable[Any]) -> None:
        _thread.call, source, done = self._call, None, False
        while not done and not cancelled():
            made, error = [], None
            try:
                source = iter(items) if source is None else source
                made.append(next(source))
            except StopIteration:
                done = True
            except BaseException as raised:  # noqa: BLE001 - it goes to the host
                error, done = _describe(raised), source is None or not isinstance(raised, Error)
            with self._changed:
                self._changed.wait_for(self._has_room)
                self._batch.items += made
                self._batch.error, self._batch.done = error, done
                self._changed.notify_all()


# Calls from the host.


def _describe(raised: BaseException) -> Json:
    """An exception as the host reads an error. One that is no `Error` counts as a panic."""
    if not isinstance(raised, Error):
        traceback.print_exception(raised)
        return {"message": f"the plugin panicked: {raised!r}", "code": "plugin.panic"}
    causes, cause = list(raised.causes), raised.__cause__
    while cause is not None:
        causes.append(str(cause))
        cause = cause.__cause__
    # A file's name may have lone surrogates, which JSON can't carry.
    message, *causes = (it.encode(errors="replace").decode() for it in [str(raised), *causes])
    return {"message": message, "code": raised.code, "causes": causes, "data": raised.data}


class _Server:
    """Routes messages in order on one thread, which runs none of the plugin's own code."""

    def __init__(self, plugins: Mapping[str, type[Object]]):
        self.plugins = plugins
        self.calls: dict[Any, _Call] = {}
        # The host limits how many calls are in flight.
        self.threads = ThreadPoolExecutor(sys.maxsize)

    def receive(self, message: Json) -> None:
        named = [pair for it in message.get("refs", []) for pair in it.items()]
        refs = [Remote(kind, n) if n % 2 else _lent.get(n) for kind, n in named]
        method, params = message.get("method"), message.get("params") or {}
        if method is None:
            _answers.get(message["id"], queue.SimpleQueue()).put((message, refs))
        elif method == "$cancel":
            self.calls.get(params["id"], _Call()).cancel()
        elif "id" in message or method == "$destroy":
            call = self.calls[message.get("id")] = _Call(message.get("depth", 0) + 1)
            find = _lent.pop if method == "$destroy" else _lent.get
            held = [find(params.get("instance", 0), None), refs]
            self.threads.submit(self.answer, message, call, held)

    def answer(self, request: Json, call: _Call, held: list[Any]) -> None:
        _thread.call, number, refs = call, request.get("id"), list[Any]()
        try:
            result = _encode(self.run(request["method"], request.get("params") or {}, *held), refs)
            held.clear()
            if number is not None:
                _send({"id": number, "result": result}, refs)
        except BaseException as raised:  # noqa: BLE001 - it goes to the host
            self.fail(number, raised)
        finally:
            self.calls.pop(number, None)

    def fail(self, number: Any, raised: BaseException) -> None:
        details = _describe(raised)
        codes = {"plugin.unknown-method": -32601, "plugin.encoding": -32602}
        error = {"code": codes.get(details["code"], -32000), "message": details.pop("message")}
        try:
            _send({"id": number, "error": {**error, "data": _encode(details, [])}})
        except Error as unsendable:
            self.fail(number, unsendable)

    def run(self, method: str, params: Json, target: Any, refs: list[Any]) -> Any:
        if method == "$hello":
            plugins = [
                {"name": name, "kind": cls._interface[0], "interface": cls._interface[1]}
                for name, cls in self.plugins.items()
            ]
            return {"protocol": 1, "features": ["cancel", "handles"], "plugins": plugins}
        if method == "$create":
            _lent[params["instance"]] = self.create(params, refs)
            return None
        if method == "$destroy":
            return target.stop() if isinstance(target, _Producer) else None
        if method == "$next" and isinstance(target, _Producer):
            return target.next()
        if target is None and not method.startswith("$"):
            raise _misfit("there is no such instance")
        declared = target._interface[2].get(method) if isinstance(target, Object) else None
        own = declared and getattr(target, declared.__name__)
        if not own or getattr(own, "__func__", None) is declared:
            raise Error(f"the plugin has no method `{method}`", code="plugin.unknown-method")
        args = _decode_members(declared, params.get("args") or {}, refs, [])
        # Newer bindings may have added arguments that the plugin does not take yet.
        code = getattr(own, "__code__", None)
        is_fixed = code and not code.co_flags & inspect.CO_VARARGS
        return own(*list(args.values())[: code.co_argcount - 1 if code and is_fixed else None])

    def create(self, request: Json, refs: list[Any]) -> Object:
        cls: Any = self.plugins.get(request["name"])
        if cls is None:
            raise Error(f"this file has no plugin `{request['name']}`", code="plugin.not-found")
        if not (parameters := list(inspect.signature(cls).parameters)):
            return typing.cast(Object, cls())
        hint, config = _hints(cls.__init__).get(parameters[0], Any), request.get("config")
        try:
            is_empty = config is None and hint is not types.NoneType
            config = _decode(hint, {} if is_empty else config, [])
        except Error as error:
            raise Error(f"bad configuration: {error}", code="plugin.config") from None
        return typing.cast(Object, cls(config, Context(request, refs)))
