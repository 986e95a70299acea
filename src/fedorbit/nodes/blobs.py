"""States and payloads, each encoded, decoded and stored once in a process."""

import weakref
from functools import cached_property

from safetensors import SafetensorError

from fedorbit.errors import RefusedError
from fedorbit.network.codecs import Codec
from fedorbit.network.codecs.payloads import unpack
from fedorbit.state import State
from fedorbit.transport.api import checksum


class Blob:
    """A read-only State, or bytes. It gives the other form when asked."""

    def __init__(self, given: State | bytes) -> None:
        self._given = given
        self._unpacked: tuple[Codec, State] | None = None

    @property
    def content(self) -> bytes:
        return self._given if isinstance(self._given, bytes) else self._given.encode()

    @cached_property
    def state(self) -> State:
        """Sizes are checked against the bytes before any is used."""
        if isinstance(self._given, State):
            return self._given
        try:
            return State.decode(self._given).as_stored()
        except (SafetensorError, ValueError, KeyError, TypeError) as error:
            raise RefusedError(f"the payload is not the tensors that it claims: {error}") from error

    def unpacked(self, codec: Codec | None) -> State:
        """The state that a payload stands for, under a codec that needs no reference."""
        if codec is None:
            return self.state
        if not (self._unpacked and self._unpacked[0] is codec):
            self._unpacked = codec, unpack(codec, self.state)
        return self._unpacked[1]

    @cached_property
    def checksum(self) -> int:
        return checksum(self.content)


class Blobs:
    """The payloads that some node of this process still holds, by checksum."""

    def __init__(self) -> None:
        self._known: weakref.WeakValueDictionary[int, Blob] = weakref.WeakValueDictionary()

    def of(self, content: bytes) -> Blob:
        blob = Blob(content)
        return self._known.setdefault(blob.checksum, blob)

    def get(self, payload_checksum: int) -> Blob | None:
        return self._known.get(payload_checksum)
