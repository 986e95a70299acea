"""The CSV tables that users get: their columns, and how a row is made."""

import csv
import io
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, TextIO

from fedorbit.faults.schedule import ActiveFault
from fedorbit.network.transfers import end_s, outcome, path, start_s
from fedorbit.transport.node_pb2 import MergeInput, Transfer, Window

if TYPE_CHECKING:
    from ..engine.outcome import RoundOutcome

Row = Mapping[str, object]

_HEADERS = {
    "transfers": "round,start_s,end_s,src,dst,link,bytes,outcome,transfer_id,offset,path,payload,"
    "trained_round,station,hop_times_s,resent_bytes",
    "links": "round,src,dst,link,start_s,end_s,rate_mbps,light_s,station,loss,corruption",
    "merges": "round,time_s,node,merge,source,transfer_id,trained_round,outcome",
    "faults": "round,kind,target,origin,detail",
    "power": "round,satellite,charge_ratio,sunlit_ratio,resting",
    "contacts": "satellite,station,start,end,max_elevation_deg,name",
    "partition": "satellite,class,samples",
}
COLUMNS = {table: header.split(",") for table, header in _HEADERS.items()}
GROWING_TABLES = ("transfers", "links", "merges", "faults", "power")


class Table:
    def __init__(self, file: TextIO, columns: Iterable[str], has_header: bool = True) -> None:
        self._file = file
        self._writer = csv.DictWriter(file, list(columns), lineterminator="\n")
        if has_header:
            self.write([{column: column for column in self._writer.fieldnames}])

    def write(self, rows: Iterable[Row]) -> None:
        self._writer.writerows({key: _as_text(cell) for key, cell in row.items()} for row in rows)
        self._file.flush()


def csv_text(table: str, rows: Iterable[Row], has_header: bool = True) -> bytes:
    Table(text := io.StringIO(), COLUMNS[table], has_header).write(rows)
    return text.getvalue().encode()


def round_rows(played: "RoundOutcome") -> Iterator[tuple[str, Iterable[Row]]]:
    """What a round adds to each of the growing tables."""
    index = played.round
    yield "transfers", map(_transfer_row, played.transfers)
    yield "links", ({"round": index} | _fields(window) for window in played.windows)
    yield "merges", ({"round": index, "node": node} | _fields(row) for node, row in played.merges)
    yield "faults", (_fault_row(index, strike) for strike in played.strikes)
    yield (
        "power",
        (
            {"round": index, "satellite": name, "resting": int(name in played.resting)}
            | reading._asdict()
            for name, reading in played.power.items()
        ),
    )


def _as_text(cell: object) -> object:
    """A spreadsheet would run text such as `=1+1` as a formula."""
    is_formula = isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{cell}" if is_formula else cell


def _transfer_row(transfer: Transfer) -> Row:
    hops = transfer.hops
    return {
        "round": transfer.round,
        "start_s": start_s(transfer),
        "end_s": end_s(transfer),
        "src": transfer.src,
        "dst": transfer.dst,
        "link": transfer.link,
        "bytes": transfer.bytes,
        "outcome": outcome(transfer),
        "transfer_id": transfer.id,
        "offset": transfer.offset,
        "path": ">".join(path(transfer)),
        "payload": transfer.payload,
        "trained_round": transfer.trained_round if transfer.HasField("trained_round") else "",
        "station": transfer.station,
        "hop_times_s": " ".join(f"{hop.start_s!r}/{hop.end_s!r}" for hop in hops),
        "resent_bytes": transfer.resent_bytes,
    }


def _fault_row(round_index: int, strike: ActiveFault) -> Row:
    fault = strike.fault
    named = {"round": round_index, "kind": fault.kind, "target": strike.target}
    return named | {"origin": fault.origin, "detail": fault.terms}


def _fields(message: Window | MergeInput) -> dict[str, object]:
    return {
        field.name: ""
        if field.has_presence and not message.HasField(field.name)
        else getattr(message, field.name)
        for field in message.DESCRIPTOR.fields
    }
