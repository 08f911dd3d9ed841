#!/usr/bin/env python3
"""A rule for lintr that calls its host back and streams its findings, with no SDK.

docs/reference/protocol.md explains the messages.
"""

from __future__ import annotations

import itertools
import json
import sys
from collections.abc import Iterator
from typing import Any

Json = dict[str, Any]

# The host checks this against todo.plugin.toml.
PLUGIN = {"name": "example.io/todo-python", "kind": "Rule", "interface": "1.0.0"}

streams: dict[int, Iterator[Json]] = {}
replies: dict[int, Json] = {}
# A plugin gives its own objects even numbers. Its requests may have any id.
numbers = itertools.count(2, 2)


def send(**message: object) -> None:
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def call_host(handle: int, method: str, **args: object) -> Json:
    """Returns the host's reply. Other requests may come first, and are served."""
    request = next(numbers)
    send(id=request, method=method, params={"instance": handle, "args": args})
    while request not in replies:
        receive()
    return replies.pop(request)


def find(text: str) -> Iterator[Json]:
    for number, line in enumerate(text.split("\n"), 1):
        if "TODO" in line:
            yield {"line": number, "message": line[line.index("TODO") :].rstrip("\r")}


def answer(method: str, params: Json, refs: list[Json]) -> Json:
    if method == "$hello":
        return {"result": {"protocol": 1, "features": ["handles"], "plugins": [PLUGIN]}}
    if method == "check":
        if not isinstance(params["args"].get("path"), str) or not refs:
            return {"error": {"code": -32602, "message": "check takes a path and files"}}
        files = refs[params["args"]["files"]["$ref"]]["handle"]
        reply = call_host(files, "read", path=params["args"]["path"])
        if "error" in reply:
            return {"error": reply["error"]}
        number = next(numbers)
        streams[number] = find(reply["result"])
        return {"result": {"$ref": 0}, "refs": [{"stream": number}]}
    if method == "$next":
        items = list(itertools.islice(streams[params["instance"]], 100))
        return {"result": {"items": items, "done": len(items) < 100}}
    if method in ("$create", "$destroy"):
        streams.pop(params["instance"], None)
        return {"result": None}
    return {"error": {"code": -32601, "message": f"no method {method}"}}


def receive() -> None:
    message = json.loads(sys.stdin.buffer.readline() or sys.exit())
    if "method" not in message:
        replies[message["id"]] = message
    elif "id" in message:
        refs = message.get("refs", [])
        send(id=message["id"], **answer(message["method"], message["params"], refs))
        # Each of the host's objects that came with the call is ours, until we release it.
        for number in (number for ref in refs for number in ref.values() if number % 2):
            send(method="$destroy", params={"instance": number})


if __name__ == "__main__":
    while True:
        receive()
