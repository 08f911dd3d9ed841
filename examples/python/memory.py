#!/usr/bin/env python3
"""An ObjectStore in memory, with no SDK. docs/protocol.md explains the messages."""

from __future__ import annotations

import base64
import json
import sys
from typing import Any

Json = dict[str, Any]

# The host checks this against memory.plugin.toml.
PLUGIN = {
    "name": "example.io/memory-python",
    "kind": "ObjectStore",
    "version": "1.0.0",
    "interface": "1.0.0",
}


class PluginError(Exception):
    """A failure for the caller. Any other exception is a bug, and ends the process."""

    def __init__(self, code: str, message: str, *causes: str) -> None:
        super().__init__(message)
        # The protocol wants this number for any request that is not known.
        number = -32601 if code == "plugin.unknown-method" else -32000
        data = {"code": code, "causes": causes}
        self.error = {"code": number, "message": message, "data": data}


class Memory:
    """One instance. It needs no lock, since requests are answered one at a time."""

    def __init__(self, capacity: int | None) -> None:
        if capacity == 0:
            raise PluginError("bad-capacity", "the capacity must be at least 1")
        self.capacity = capacity
        self.objects: dict[str, bytes] = {}

    def put(self, key: str, body: bytes) -> None:
        if len(self.objects) == self.capacity and key not in self.objects:
            cause = f"the capacity is {self.capacity}"
            raise PluginError("full", f"can't store {key}", cause)
        self.objects[key] = body

    def get(self, key: str) -> bytes:
        if key not in self.objects:
            raise PluginError("not-found", f"no object {key}")
        return self.objects[key]

    def list(self, prefix: str) -> list[str]:
        # The order of code points is also that of their UTF-8 bytes.
        return sorted(key for key in self.objects if key.startswith(prefix))


def read_capacity(config: object) -> int | None:
    if config is None:
        return None
    if not isinstance(config, dict):
        raise PluginError("plugin.config", "expected an object for the configuration")
    capacity = config.get("capacity")
    # isinstance would take `true` for an integer.
    if capacity is None or (type(capacity) is int and 0 <= capacity < 2**64):
        return capacity
    raise PluginError("plugin.config", "expected an unsigned integer for capacity")


def read_string(params: Json, name: str) -> str:
    value = params["args"].get(name)
    if not isinstance(value, str):
        raise PluginError("plugin.encoding", f"expected a string for {name}")
    return value


def read_bytes(params: Json, name: str) -> bytes:
    try:
        return base64.b64decode(read_string(params, name), validate=True)
    except ValueError:
        raise PluginError("plugin.encoding", f"expected base64 for {name}") from None


def send(**message: object) -> None:
    # json.dumps writes only ASCII, which is the same in every locale.
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def answer(stores: dict[int, Memory], method: str, params: Json) -> object:
    if method == "$hello":
        return {"protocol": 1, "plugins": [PLUGIN]}
    if method == "$create":
        instance = params["instance"]
        stores[instance] = Memory(read_capacity(params.get("config")))
        message = f"ready for {params['host']['name']}"
        log = {"instance": instance, "level": "info", "message": message}
        send(method="$log", params=log)
        return None
    if method not in ("$destroy", "put", "get", "list"):
        raise PluginError("plugin.unknown-method", f"no method {method}")

    store = stores.get(params["instance"])
    if store is None:
        raise PluginError("plugin.encoding", f"no instance {params['instance']}")
    if method == "get":
        return base64.b64encode(store.get(read_string(params, "key"))).decode()
    if method == "list":
        return store.list(read_string(params, "prefix"))
    if method == "put":
        store.put(read_string(params, "key"), read_bytes(params, "body"))
    else:
        del stores[params["instance"]]
    return None


def main() -> None:
    stores: dict[int, Memory] = {}
    # As bytes, since sys.stdin would decode by the locale and the host sends UTF-8.
    for line in sys.stdin.buffer:
        if line.isspace():
            continue
        request = json.loads(line)
        if "id" not in request:
            continue  # A notification must get no answer.
        try:
            result = answer(stores, request["method"], request.get("params", {}))
        except PluginError as failure:
            send(id=request["id"], error=failure.error)
        else:
            send(id=request["id"], result=result)


if __name__ == "__main__":
    main()
