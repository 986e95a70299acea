"""Reading several classes, or values, for each image from a `labels.csv`."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fedorbit.data import limits
from fedorbit.data.archives import SourceFile
from fedorbit.data.layout import SPLITS, Layout, arrange, shared_depth, split_in
from fedorbit.data.settings import TargetForm
from fedorbit.data.tables import NameIndex, Row, SampleTable
from fedorbit.errors import InputError
from fedorbit.scenario.text_files import NUMBER, is_number, plain_key, plain_number

# Columns that describe an image, and are targets only if data.options.classes names them.
_DESCRIPTIVE = {"", "unnamed_0", "id", "index", "split", "scene", "date"}
_DESCRIPTIVE |= {"lat_deg", "lon_deg", "lat", "lon", "latitude", "longitude"}
_NAME_COLUMNS = ("labels", "label", "tags", "classes", "class")
_FLAGS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
# A column of these is meant as numbers, and is refused rather than passed over as text.
_WITH_UNIT = re.compile(rf"[$€£]?{NUMBER}\s*[^\d\s]{{0,5}}")


def read_table_layout(
    container: Path,
    files: list[SourceFile],
    table_files: list[SourceFile],
    form: TargetForm,
    names: list[str] | None,
) -> tuple[Layout, list[str], NDArray[Any]]:
    """The images that have a row, the names of the classes or values, and each image's."""
    if not table_files:
        raise InputError(
            f"data.path: {container} has no labels.csv, which this task.name needs; write one with"
            f" a column `file`, and a column for each {'value' if form == 'values' else 'class'}"
        )
    tables = [SampleTable(f.read(), str(f), "/".join(f.parts[:-1])) for f in table_files]
    table, notes = tables[0], list[str]()
    row_of = _rows_by_file(tables, files, notes)
    depth = shared_depth(files)
    splits = {
        parts: _split(row, table) or split_in(parts[depth:-1]) for parts, row in row_of.items()
    }
    layout = arrange(container, files, splits)
    rows = [row_of[file.parts] for file in layout.files]
    if (column := _column_of_names(table, rows) if form == "classes" else None) is not None:
        names, targets = _from_names(rows, column, names)
    else:
        columns = _target_columns(table, rows, names, notes)
        names = [table.titles[column] for column in columns]
        targets = np.array([[_number(row, c, table, form) for c in columns] for row in rows])
    layout.notes.extend(notes)
    return layout, names, targets


def _rows_by_file(
    tables: list[SampleTable], files: list[SourceFile], notes: list[str]
) -> dict[tuple[str, ...], Row]:
    index = NameIndex([file.name for file in files])
    row_of: dict[tuple[str, ...], Row] = {}
    unmatched = []
    for table in tables:
        if table.columns != tables[0].columns:
            raise InputError(f"{table.origin} needs the same columns as {tables[0].origin}")
        for row in table.rows():
            if (number := index.find(row, table.folder)) is None:
                unmatched.append(row)
            elif (earlier := row_of.setdefault(files[number].parts, row)).cells != row.cells:
                raise InputError(
                    f"{row.place}: {row.file} has another row ({earlier.place}); keep one"
                )
    if not row_of:
        raise InputError(
            f"{tables[0].origin} names none of the images; its `file` column needs names such as"
            f" {files[0].parts[-1]}"
        )
    if unmatched:
        first = unmatched[0]
        notes.append(f"{len(unmatched):,} rows name no image, such as {first.file} ({first.place})")
    if unlabelled := [file.name for file in files if file.parts not in row_of]:
        notes.append(
            f"Left out {len(unlabelled):,} images with no row in labels.csv, such as"
            f" {min(unlabelled)}"
        )
    return row_of


def _split(row: Row, table: SampleTable) -> str | None:
    if "split" not in table.columns:
        return None
    if (cell := row.cells[table.columns.index("split")]).lower() not in SPLITS:
        raise InputError(f"{row.place}: the split is {cell!r}; write train, test or val")
    return SPLITS[cell.lower()]


def _candidates(table: SampleTable) -> list[int]:
    """A title in another script has no plain key, but is no less a title."""
    return [
        column
        for column, (key, title) in enumerate(zip(table.columns, table.titles, strict=True))
        if column != table.file_column and (key or title) not in _DESCRIPTIVE
    ]


def _column_of_names(table: SampleTable, rows: list[Row]) -> int | None:
    candidates = _candidates(table)
    if len(candidates) > 1:
        candidates = [column for column in candidates if table.columns[column] in _NAME_COLUMNS]
    for column in candidates:
        if any(row.cells[column] and _value(row.cells[column]) not in (0, 1) for row in rows):
            return column
    return None


def _from_names(
    rows: list[Row], column: int, names: list[str] | None
) -> tuple[list[str], NDArray[np.uint8]]:
    cells = [row.cells[column] for row in rows]
    # Names that hold spaces need another mark between them.
    mark = next((mark for mark in ";|," if any(mark in cell for cell in cells)), None)
    known = set(names or ())
    lists = [[cell] if cell in known else _parted(cell, mark) for cell in cells]
    names = names or sorted({name for each in lists for name in each})
    limits.check_counts(len(rows), len(names), "classes")
    number_of = {name: number for number, name in enumerate(names)}
    targets = np.zeros((len(rows), len(names)), np.uint8)
    for row, each, flags in zip(rows, lists, targets, strict=True):
        if unknown := [name for name in each if name not in number_of]:
            raise InputError(
                f"{row.place}: {unknown[0]!r} is not among the classes that classes.txt or"
                " data.options.classes names; add it, or correct it"
            )
        flags[[number_of[name] for name in each]] = 1
    return names, targets


def _parted(cell: str, mark: str | None) -> list[str]:
    """Also reads a list as Python prints it."""
    return [name for part in cell.split(mark) if (name := part.strip(" []'\""))]


def _target_columns(
    table: SampleTable, rows: list[Row], names: list[str] | None, notes: list[str]
) -> list[int]:
    if names:
        return [_column_named(name, table) for name in names]
    candidates = _candidates(table)
    columns = [c for c in candidates if any(_is_numeric(row.cells[c]) for row in rows)]
    if not columns:
        raise InputError(
            f"{table.origin} has no column of numbers to learn; add one, or name the columns in"
            " data.options.classes"
        )
    if len({table.titles[column] for column in columns}) < len(columns):
        raise InputError(f"{table.origin} has two columns with one title; rename one")
    if len(columns) < len(table.columns) - 1:
        notes.append(
            f"The targets are the columns {_listed(table.titles[c] for c in columns)};"
            " data.options.classes chooses others"
        )
    return columns


def _column_named(name: str, table: SampleTable) -> int:
    if name in table.titles:
        return table.titles.index(name)
    if plain_key(name) and plain_key(name) in table.columns:
        return table.columns.index(plain_key(name))
    raise InputError(
        f"{table.origin} has no column {name!r}, which classes.txt or data.options.classes names;"
        f" it has {_listed(table.titles)}"
    )


def _listed(titles: Iterable[str]) -> str:
    titles = list(titles)
    return ", ".join(titles[:20]) + " and more" * (len(titles) > 20)


def _is_numeric(cell: str) -> bool:
    return _value(cell) is not None or _WITH_UNIT.fullmatch(plain_number(cell)) is not None


def _value(cell: str) -> float | None:
    return float(plain_number(cell)) if is_number(cell) else _FLAGS.get(cell.lower())


def _number(row: Row, column: int, table: SampleTable, form: TargetForm) -> float:
    cell = row.cells[column]
    value = _value(cell or ("0" if form == "classes" else ""))
    if form == "values" and "," in cell and table.delimiter == ",":
        value = None  # As likely a mark between thousands as a decimal comma.
    largest = float(np.finfo(np.float32).max)
    if value is None or abs(value) > largest or (form == "classes" and value not in (0, 1)):
        raise InputError(
            f"{row.place}: {table.titles[column]} is {cell!r}; write"
            f" {'0 or 1' if form == 'classes' else 'a plain number'}, or choose the columns with"
            " data.options.classes"
        )
    return value
