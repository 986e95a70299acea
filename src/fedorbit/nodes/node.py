"""What every node does: hold a link table, check and record what arrives, and report its round."""

import json
import threading
from collections.abc import Mapping
from typing import Any

from safetensors import SafetensorError

from fedorbit.errors import RefusedError
from fedorbit.faults.damage import damaged_in_flight
from fedorbit.faults.settings import Fault, Kind
from fedorbit.metrics import Tally
from fedorbit.network.compression import unpack
from fedorbit.network.counting import count_transfers, count_windows
from fedorbit.network.table import LinkTable
from fedorbit.nodes.launch import Launch
from fedorbit.state import State, Weights
from fedorbit.strategies.registry import build_strategy
from fedorbit.transport.api import MAX_PAYLOAD_BYTES, NodeApi, Parcel, Peers, checksum
from fedorbit.transport.node_pb2 import Empty, Grant, Record, Transfer, Window

Notes = dict[str, Any]
Parts = dict[str, State | bytes]
"""The large pieces of a checkpoint. One that is the same object as before is not stored again."""


class Node(NodeApi):
    def __init__(self, name: str, launch: Launch, arrays: Weights, peers: Peers) -> None:
        """`arrays` are this node's own, from before launch."""
        self.name, self.peers, self.scenario = name, peers, launch.scenario
        self.strategy = build_strategy(self.scenario.strategy, launch.mission)
        self.tally = Tally()
        """The metrics as of the last commit."""
        self.next_tally = Tally()
        self.round = 0
        self.links = LinkTable()
        self.record = Record()
        self._faults: list[Fault] = []
        self._parts: Parts = {}
        self._restored_parts: dict[str, bytes] = {}
        self._record_lock = threading.Lock()

    def save(self) -> tuple[Notes, Parts]:
        """All that the node carries from one round to the next."""
        return {}, {}

    def load(self, notes: Notes, parts: Mapping[str, bytes]) -> None:
        """The reverse of `save`."""

    def progress(self) -> int:
        """A number that changes for as long as a long call is getting somewhere."""
        return 0

    def restore(self, parcel: Parcel) -> Parcel:
        if parcel.header.part:
            self._restored_parts[parcel.header.part] = parcel.payload
            return Parcel()
        notes = json.loads(parcel.header.notes)
        self.tally = Tally(notes.pop("tally"))
        self.load(notes, self._restored_parts)
        self._parts, self._restored_parts = self.save()[1], {}
        return Parcel()

    def open_round(self, grant: Grant) -> Empty:
        self.round, self.links = grant.round, LinkTable(grant.windows)
        self._faults = [Fault.model_validate_json(text) for text in grant.faults_json]
        self.record, self.next_tally = Record(), Tally(self.tally.values)
        return Empty()

    def close_round(self, request: Empty) -> Record:
        inbound = [window for window in self.links.windows if window.dst == self.name]
        count_windows(self.next_tally, inbound, self.scenario.round_span_s(self.round)[1])
        count_transfers(self.next_tally, self.record.received)
        self.links = LinkTable()
        notes, parts = self.save()
        self.record.notes = json.dumps(notes | {"tally": self.next_tally.values})
        self.record.parts.update({name: parts[name] is not self._parts.get(name) for name in parts})
        self._parts = parts
        return self.record

    def read_part(self, parcel: Parcel) -> Parcel:
        if (part := self._parts.get(parcel.header.part)) is None:
            raise RefusedError(f"{self.name} has no part {parcel.header.part!r}")
        return Parcel(payload=part.encode() if isinstance(part, State) else part)

    def commit(self, request: Empty) -> Empty:
        self.tally = self.next_tally
        return Empty()

    def faults(self, kind: Kind) -> list[Fault]:
        """Those in force on this node in this round."""
        return [fault for fault in self._faults if fault.kind == kind]

    def check_link(self, transfer: Transfer) -> list[Window]:
        if transfer.round != self.round:
            raise RefusedError(f"transfer {transfer.id} is not of round {self.round}")
        if not transfer.offset + transfer.bytes <= transfer.total_bytes <= MAX_PAYLOAD_BYTES:
            raise RefusedError(f"transfer {transfer.id} is larger than a payload may be")
        return self.links.check(transfer)

    def inspect(self, transfer: Transfer, parcel: Parcel) -> Transfer:
        """The ledger's row for bytes that came here over an open link; refuses any others."""
        if transfer.dst != self.name or transfer.bytes != len(parcel.payload):
            raise RefusedError(
                f"transfer {transfer.id} is not {len(parcel.payload)} bytes to {self.name}"
            )
        windows = self.check_link(transfer)
        arrived = damaged_in_flight(parcel.payload, transfer, windows, self.scenario.seed)
        row = Transfer()
        row.CopyFrom(transfer)
        row.corrupt = checksum(arrived) != parcel.header.checksum
        if row.corrupt and arrived is parcel.payload:
            raise RefusedError(f"transfer {transfer.id} does not match its checksum")
        row.resent_bytes = round(sum(row.bytes * w.loss / (1 - w.loss) for w in windows))
        return row

    def receive(self, transfer: Transfer, parcel: Parcel) -> bool:
        """Checks a transfer and enters it in the ledger; says whether its bytes are intact."""
        row = self.inspect(transfer, parcel)
        self.enter(row)
        return not row.corrupt

    def enter(self, row: Transfer) -> None:
        with self._record_lock:
            self.record.received.append(row)


def read_state(payload: bytes) -> State:
    """A state that another node sent. Sizes are checked against its bytes before any is used."""
    try:
        return unpack(payload)
    except (SafetensorError, ValueError, KeyError, TypeError) as error:
        raise RefusedError(f"the payload is not the tensors that it claims: {error}") from error
