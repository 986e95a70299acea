"""Rules on links.csv: a contact needs a pass, a link that the scenario has, and an antenna."""

import math
from collections import defaultdict

from fedorbit.names import BACKHAUL, DOWNLINK, GROUND, ISL, ONBOARD, UPLINK

from ..records.schema import LinkRow, TransferRow
from .findings import Findings
from .folder import Run
from .spans import ROUNDING_S

# contacts.csv gives whole milliseconds.
_PASS_ROUNDING_S = 1.001e-3


def _satellite_of(row: LinkRow | TransferRow) -> str:
    return row.dst if row.src == GROUND else row.src


def check_passes(run: Run, found: Findings) -> None:
    is_sampled = run.terms.links.access == "sampled"
    for row in run.contacts:
        is_ground_link = row.link in (UPLINK, DOWNLINK)
        if not (is_ground_link or run.is_timed(row.round)):
            continue
        found.checked["pass"] += 1
        opens_s, closes_s = run.span_s(row.round)
        if row.start_s < opens_s - ROUNDING_S or row.end_s > closes_s + ROUNDING_S:
            found.blame("pass", run.place(row), f"{_span(row)} is not within round {row.round}")
        elif is_ground_link:
            needed_s = (opens_s, opens_s) if is_sampled else (row.start_s, row.end_s)
            passes = run.passes[_satellite_of(row)].holding(*needed_s, _PASS_ROUNDING_S)
            if not any(each.station == row.station for each in passes):
                message = f"{_satellite_of(row)} is not over {row.station!r} from {_span(row)}"
                found.blame("pass", run.place(row), message)


def _span(row: LinkRow) -> str:
    return f"{row.start_s:.3f} s to {row.end_s:.3f} s"


def nominal_rates_mbps(run: Run) -> dict[str, float]:
    links = run.terms.links
    return {
        ISL: links.isl.rate_mbps,
        ONBOARD: links.isl.rate_mbps,
        UPLINK: links.uplink_mbps,
        DOWNLINK: links.downlink_mbps,
        BACKHAUL: math.inf,
    }


def check_links(run: Run, found: Findings) -> None:
    rates_mbps = nominal_rates_mbps(run)
    found.checked["grant"] += len(run.contacts)
    for row in run.contacts:
        # Formats 1 and 2 call the hop on board an ISL.
        kinds = (ISL, ONBOARD) if row.link == ISL and not run.is_timed(row.round) else (row.link,)
        if run.links_from[row.src].isdisjoint((row.dst, kind) for kind in kinds):
            message = f"the scenario has no {row.link} from {row.src} to {row.dst}"
            found.blame("grant", run.place(row), message)
        elif bool(row.station) != (row.link in (UPLINK, DOWNLINK)):
            message = "an uplink or a downlink names its station, and no other link does"
            found.blame("grant", run.place(row), message)
        elif row.rate_mbps > (most := rates_mbps[row.link]):
            message = f"{row.rate_mbps:g} Mbps is above the scenario's {most:g}"
            found.blame("grant", run.place(row), message)


def antennas_by_station(run: Run) -> dict[str, int]:
    """Of those that have a limit."""
    ground = run.terms.ground
    return {s.name: count for s in ground.stations if (count := s.antennas or ground.antennas)}


def check_antennas(run: Run, found: Findings) -> None:
    """A hop in progress takes an antenna; in formats 1 and 2, a whole contact did."""
    antennas = antennas_by_station(run)
    uses: list[LinkRow | TransferRow] = [
        *(row for row in run.contacts if row.station in antennas and not run.is_timed(row.round)),
        *(row for row in run.transfers if row.station in antennas and run.is_timed(row.round)),
    ]
    found.checked["antennas"] += len(uses)
    served: defaultdict[str, dict[str, LinkRow | TransferRow]] = defaultdict(dict)
    for row in sorted(uses, key=lambda row: row.start_s):
        station, satellite = row.station, _satellite_of(row)
        held = {
            s: use for s, use in served[station].items() if use.end_s > row.start_s + ROUNDING_S
        }
        if satellite not in held and len(held) >= antennas[station]:
            holders = ", ".join(str(run.place(use)) for use in held.values())
            message = f"{station!r} has {antennas[station]} antennas, all taken at"
            found.blame("antennas", run.place(row), f"{message} {row.start_s:.3f} s ({holders})")
        else:
            longest = max(row, held.get(satellite, row), key=lambda use: use.end_s)
            served[station] = held | {satellite: longest}
