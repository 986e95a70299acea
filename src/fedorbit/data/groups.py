"""Which samples belong together, by a column of a table, for the `column` partition."""

import hashlib
import posixpath

import numpy as np
from numpy.typing import NDArray

from fedorbit.data.dataset import Dataset
from fedorbit.data.limits import MAX_TABLE_BYTES
from fedorbit.data.settings import DataSettings
from fedorbit.data.tables import NameIndex, SampleTable
from fedorbit.errors import InputError
from fedorbit.scenario.text_files import plain_key, read_limited


def read_groups(dataset: Dataset, settings: DataSettings) -> NDArray[np.int64] | None:
    """Each row's group, numbered in order of first appearance; None if the partition has none."""
    if settings.partition != "column":
        return None
    values = read_column(dataset, settings, settings.column)
    numbers = {value: number for number, value in enumerate(dict.fromkeys(values))}
    return np.array([numbers[value] for value in values], np.int64)


def groups_digest(groups: NDArray[np.int64] | None) -> str | None:
    """Stands for the table wherever a run's inputs are compared."""
    return None if groups is None else hashlib.sha256(groups.astype("<i8").tobytes()).hexdigest()


def read_column(dataset: Dataset, settings: DataSettings, title: str) -> list[str]:
    """Each row's cell in that column of `data.locations`, or else of the data's own tables."""
    if (names := dataset.names()) is None:
        raise InputError(
            f"data.partition: {settings.partition} needs to know each image by name, and"
            f" {settings.name} names none; choose another partition, or give each Batch its names"
        )
    index, cells = NameIndex(names), [""] * len(names)
    tables = _tables_with(title, dataset, settings)
    for table, column in tables:
        for row in table.rows():
            number, cell = index.find(row, table.folder), row.cells[column]
            if number is not None and cell:
                if cells[number] not in ("", cell):
                    raise InputError(
                        f"{row.place}: {row.file} has the {title} {cell!r}, and {cells[number]!r}"
                        " in an earlier row; keep one"
                    )
                cells[number] = cell
    if "" in cells:
        raise InputError(
            f"data.locations: {tables[0][0].origin} gives no {title} for {cells.count(''):,} of"
            f" the images, such as {names[cells.index('')]}; give each a row"
        )
    return cells


def _tables_with(
    title: str, dataset: Dataset, settings: DataSettings
) -> list[tuple[SampleTable, int]]:
    if path := settings.locations:
        tables = [SampleTable(read_limited(path, MAX_TABLE_BYTES), str(path))]
    else:
        tables = [
            SampleTable(content, name, posixpath.dirname(name))
            for name, content in dataset.tables().items()
        ]
    if not tables:
        raise InputError(
            "data.locations: the data hold no locations.csv or labels.csv; set it to a CSV file"
            f" with the columns file and {title}"
        )
    key = plain_key(title)
    found = [
        (table, table.titles.index(title) if title in table.titles else table.columns.index(key))
        for table in tables
        if title in table.titles or (key and key in table.columns)
    ]
    if not found:
        raise InputError(
            f"data.column: {tables[0].origin} has no column {title!r}; choose among"
            f" {', '.join(tables[0].titles[:20])}"
        )
    return found
