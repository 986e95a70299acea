"""A file of elements: reading it, and looking satellites up by name or number."""

import fnmatch
import re
from collections import defaultdict
from collections.abc import Iterable
from difflib import get_close_matches
from functools import lru_cache

from fedorbit.errors import InputError
from fedorbit.orbits import element_records
from fedorbit.orbits.elements import ElementSet, Identity, LeftOut, catalogue_number
from fedorbit.orbits.shared_numbers import split_by_satellite
from fedorbit.orbits.tle import read_tles
from fedorbit.scenario.text_files import as_text

MAX_FILE_BYTES = 100_000_000
MAX_ENTRIES = 500_000
_HEAD_CHARACTERS = 10_000
# Two lines on their own, with no quote after them to close a table's cell.
_PLAIN_TLE = re.compile(r'(?m)^\s*1\s[^,;|"\r\n]*[\r\n]\s*2\s[^,;|"\r\n]*[\r\n](?!\n?"[,;\t\r\n])')
_TABLE = re.compile(r'MEAN.?MOTION|[\r\n]"|\d\.\d{8}.*[,;|"\t]|[,;|"\t].*\d\.\d{8}')


class Catalogue:
    """Satellites may share a number, so each is known by its rank: by number, then by place."""

    def __init__(self, content: bytes, origin: str, verify_checksums: bool) -> None:
        self.origin = origin
        self.sets: list[list[ElementSet]] = []
        """Every usable epoch of each satellite, by its rank."""
        self.damaged: list[tuple[int | None, LeftOut]] = []
        """Each with its satellite's rank, if its number could be read."""
        self._ranks_by_name: defaultdict[str, set[int]] = defaultdict(set)
        self._ranks_by_number: defaultdict[int | None, set[int]] = defaultdict(set)
        by_number: defaultdict[int, list[ElementSet]] = defaultdict(list)
        damaged = []
        entries = _entries(as_text(content, origin), origin, verify_checksums)
        for count, entry in enumerate(entries, 1):
            if count > MAX_ENTRIES:
                raise InputError(f"{origin} is over the limit of {MAX_ENTRIES:,} element sets")
            if isinstance(entry, LeftOut):
                damaged.append(entry)
            else:
                by_number[entry.who.number or 0].append(entry)
        if not by_number and not damaged:
            raise InputError(
                f"{origin} holds no elements; it should be two- or three-line sets, or OMM as CSV,"
                " JSON, XML or KVN"
            )
        for number in sorted(by_number):
            for sets in split_by_satellite(by_number[number]):
                self._add(number, {each.who.name for each in sets}, sets)
        self.damaged = [(self._rank_of_damaged(each.who), each) for each in damaged]

    def _add(self, number: int, names: Iterable[str], sets: list[ElementSet]) -> int:
        rank = len(self.sets)
        self.sets.append(sets)
        self._ranks_by_number[number].add(rank)
        for name in names:
            self._ranks_by_name[name.upper()].add(rank)
        return rank

    def _rank_of_damaged(self, who: Identity) -> int | None:
        if who.number is None:
            return None
        ranks = self._ranks_by_number[who.number]
        if who.name:
            ranks = ranks & self._ranks_by_name[who.name.upper()]
        return min(ranks) if ranks else self._add(who.number, [who.name], [])

    def look_up(self, entry: str, key: str) -> set[int]:
        """The ranks that a name, a pattern or a number of the scenario's `key` stands for."""
        name = " ".join(entry.upper().split())
        if (number := catalogue_number(name)) in self._ranks_by_number:
            return self._ranks_by_number[number]
        if name in self._ranks_by_name:
            return self._ranks_by_name[name]
        # Names hold brackets, as in `STARLINK-11072 [DTC]`, so those stand for themselves.
        names = fnmatch.filter(self._ranks_by_name, name.replace("[", "[[]"))
        if names:
            return set().union(*(self._ranks_by_name[each] for each in names))
        begins_some = any(each.startswith(name) for each in self._ranks_by_name)
        near = [f"{name}*"] if begins_some else get_close_matches(name, self._ranks_by_name, 1)
        hint = f"did you mean {near[0]!r}?" if near else "give a name or a number that it holds"
        raise InputError(f"constellation.{key}: {self.origin} has no {entry!r}; {hint}")

    def look_up_all(self, entries: Iterable[str], key: str) -> set[int]:
        return set().union(*(self.look_up(entry, key) for entry in entries))


@lru_cache(maxsize=4)
def read_catalogue(content: bytes, origin: str, verify_checksums: bool) -> Catalogue:
    """Remembered, since every cell of a sweep loads the same file."""
    return Catalogue(content, origin, verify_checksums)


def _entries(text: str, origin: str, verify_checksums: bool) -> Iterable[ElementSet | LeftOut]:
    head = text.lstrip()[:_HEAD_CHARACTERS].upper() + "\n"
    if head.startswith(("[", "{")):
        records = element_records.from_json(text, origin)
    elif head.startswith("<"):
        records = element_records.from_xml(text, origin)
    elif re.search(r"CCSDS_OMM_VERS\s*=", head):
        records = element_records.from_kvn(text, origin)
    elif not _PLAIN_TLE.search(head) and _TABLE.search(head):
        records = element_records.from_csv(text, origin)
    else:
        return read_tles(text, verify_checksums)
    return element_records.read_records(records, verify_checksums)
