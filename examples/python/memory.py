#!/usr/bin/env python3
"""An ObjectStore in memory. `myapp plugin schema --lang python` prints its bindings."""

import dataclasses
import threading

import bindings
import plugin_sdk as sdk


@dataclasses.dataclass
class Config:
    capacity: int | None = None


class Memory(bindings.ObjectStore):
    def __init__(self, config: Config, context: sdk.Context):
        if config.capacity == 0:
            raise sdk.Error("the capacity must be at least 1", code="bad-capacity")
        self.capacity, self.lock = config.capacity, threading.Lock()
        self.objects: dict[str, bytes] = {}
        context.log("info", f"ready for {context.host_name}")

    def put(self, key: str, body: bytes) -> None:
        with self.lock:
            if len(self.objects) == self.capacity and key not in self.objects:
                cause = ValueError(f"the capacity is {self.capacity}")
                raise sdk.Error(f"can't store {key}", code="full") from cause
            self.objects[key] = body

    def get(self, key: str) -> bytes:
        if key not in self.objects:
            raise sdk.Error(f"no object {key}", code="not-found")
        return self.objects[key]

    def list(self, prefix: str) -> list[str]:
        return [key for key in sorted(self.objects) if key.startswith(prefix)]


sdk.serve({"example.io/memory-python": Memory})
