"""Reading a run's tables as typed rows, while they may still be written. Each row comes once."""

import csv
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO, Generic, TypeVar, get_args

from pydantic import TypeAdapter, ValidationError

from fedorbit.errors import InputError

from .schema import COLUMNS, FIRST_FORMATS, GROWING_TABLES, ROUNDS_FILE, TABLES, RoundRecord

Row = TypeVar("Row")
_NAMES = {kind: name for name, kind in TABLES.items()}


class Table(Generic[Row]):
    def __init__(self, folder: Path, kind: type[Row], summary: dict[str, Any]) -> None:
        """One that the folder's format lacks reads as empty."""
        self._kind: Any = kind
        self.path = folder / f"{_NAMES[kind]}.csv"
        is_newer = FIRST_FORMATS.get(_NAMES[kind], 1) > summary["format_version"]
        self._is_absent = is_newer and not self.path.exists()
        self._may_be_torn = summary["status"] != "finished"
        self._validate = TypeAdapter(kind).validator.validate_python
        self._places: list[int] = []
        self._width = self._read_bytes = self._seen_bytes = self._read_lines = 0
        hints = list(self._kind.__annotations__.values())
        self._optional = [n for n, hint in enumerate(hints) if type(None) in get_args(hint)]
        self._texts = [n for n, hint in enumerate(hints) if hint is str]

    def rows(self, before_round: int | None = None) -> Iterator[Row]:
        """Those that no earlier call gave."""
        return (row for _, row in self.numbered(before_round))

    def numbered(self, before_round: int | None = None) -> Iterator[tuple[int, Row]]:
        """The same, each with the number of its line."""
        if self._is_absent:
            return
        with self.path.open("rb") as file:
            self._seen_bytes, first_line = file.seek(self._read_bytes), self._read_lines
            reader = csv.reader(self._whole_lines(file))
            for cells in reader:
                line, row = first_line + reader.line_num, None
                if not self._places:
                    self._read_header(cells)
                elif any(cells):
                    row = self._parse(cells, line)
                    if before_round is not None and row.round >= before_round:
                        return
                self._read_bytes, self._read_lines = self._seen_bytes, line
                if row is not None:
                    yield line, row

    def _whole_lines(self, file: BinaryIO) -> Iterator[str]:
        for line in file:
            if line.endswith(b"\n") or not self._may_be_torn:
                self._seen_bytes += len(line)
                yield line.decode("utf-8-sig" if not self._places else "utf-8", "replace")

    def _read_header(self, header: list[str]) -> None:
        columns = COLUMNS[_NAMES[self._kind]]
        required = len(columns) - len(self._kind._field_defaults)
        present = [name for n, name in enumerate(columns) if n < required or name in header]
        if missing := [name for name in columns[: len(present)] if name not in header]:
            raise InputError(
                f"{self.path}: its first line names no column {missing[0]!r}; use the file as the"
                " run wrote it, with commas and its header"
            )
        self._places, self._width = list(map(header.index, present)), len(header)
        self._optional = [n for n in self._optional if n < len(present)]
        self._texts = [n for n in self._texts if n < len(present)]

    def _parse(self, cells: list[str], line: int) -> Any:
        if len(cells) != self._width:
            place = f"{self.path}, line {line}"
            raise InputError(f"{place}: {len(cells)} cells stand under {self._width} columns")
        values: list[Any] = [cells[place] for place in self._places]
        for index in self._optional:
            values[index] = values[index] or None
        for index in self._texts:
            values[index] = as_given(values[index])
        try:
            return self._validate(values)
        except ValidationError as error:
            first = error.errors()[0]
            column = COLUMNS[_NAMES[self._kind]][int(first["loc"][0])]
            raise InputError(
                f"{self.path}, line {line}: {first['input'][:80]!r} is no valid {column}"
            ) from None


class RoundReader:
    """Rounds as the run wrote them, with the rows of the chosen tables."""

    def __init__(
        self, folder: Path, summary: dict[str, Any], tables: Iterable[str] = GROWING_TABLES
    ) -> None:
        self._path = folder / ROUNDS_FILE
        self._tables = {name: Table(folder, TABLES[name], summary) for name in tables}
        self._read_bytes = self._count = 0

    def rounds(self, before_round: int) -> Iterator[RoundRecord]:
        """Those that no earlier call gave."""
        with self._path.open("rb") as file:
            file.seek(self._read_bytes)
            for index in range(self._count, before_round):
                if not (line := file.readline()):
                    raise ValueError(f"{ROUNDS_FILE} ends before round {index}")
                rows = {name: list(table.rows(index + 1)) for name, table in self._tables.items()}
                self._read_bytes, self._count = self._read_bytes + len(line), index + 1
                yield RoundRecord(index, json.loads(line), **rows)


def read_rounds(folder: Path, summary: dict[str, Any]) -> Iterator[RoundRecord]:
    """Each committed round."""
    return RoundReader(folder, summary).rounds(summary["rounds_done"])


def read_sweep_results(folder: Path) -> Iterator[dict[str, str]]:
    """`results.csv`, whose first columns are the sweep's own axes."""
    with (folder / "results.csv").open(encoding="utf-8-sig", newline="") as file:
        for row in csv.DictReader(file, restkey="", restval=""):
            yield {as_given(column): as_given(cell) for column, cell in row.items() if column}


def as_given(cell: str) -> str:
    """Without the quote that keeps a spreadsheet from running the text."""
    return cell[1:] if cell.startswith(("'=", "'+", "'-", "'@", "'\t", "'\r")) else cell
