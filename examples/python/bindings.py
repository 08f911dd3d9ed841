"""The interface ObjectStore 1.0.0. This file is generated, so do not edit it."""

from __future__ import annotations

import abc
import builtins

import plugin_sdk as sdk


@sdk.interface("ObjectStore", "1.0.0")
class ObjectStore(sdk.Object):
    """Keeps bytes under keys."""

    @abc.abstractmethod
    def put(self, key: str, body: bytes) -> None:
        """Stores `body` under `key`, in place of what was there."""

    @abc.abstractmethod
    def get(self, key: str) -> bytes:
        """The body under `key`. The error for an absent key has the code `not-found`."""

    @abc.abstractmethod
    def list(self, prefix: str) -> builtins.list[str]:
        """The keys that start with `prefix`, in the order of their UTF-8 bytes."""
