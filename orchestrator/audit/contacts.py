"""Rules on links.csv: a contact needs a pass, a link that the scenario has, and an antenna."""

import math
from collections import defaultdict

from fedorbit.names import BACKHAUL, DOWNLINK, GROUND, ISL, ONBOARD, UPLINK, plane_of, spacecraft_of

from ..records.schema import LinkRow, TransferRow
from .findings import Findings
from .folder import Run
from .spans import ROUNDING_S, Spans

# contacts.csv gives whole milliseconds.
_PASS_ROUNDING_S = 1.001e-3
_MOST_DVB_S2_BITS = 4.4531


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


def most_rate_mbps(run: Run, row: LinkRow) -> float | None:
    """With no fault. None if a plan file has no such contact."""
    links, topology = run.terms.links, run.topology
    radio, rate_mbps = {
        ISL: (links.isl.radio, links.isl.rate_mbps),
        ONBOARD: (None, links.isl.rate_mbps),
        UPLINK: (links.uplink_radio, links.uplink_mbps),
        DOWNLINK: (links.downlink_radio, links.downlink_mbps),
        BACKHAUL: (None, math.inf),
    }[row.link]
    is_added = row.link in (ONBOARD, BACKHAUL) or (row.link == ISL and topology.has_rings)
    if topology.planned is not None and not is_added:
        key = spacecraft_of(row.src), spacecraft_of(row.dst), row.station
        span_s = row.start_s, row.end_s
        if row.station and links.access == "sampled":
            span_s = (run.span_s(row.round)[0],) * 2
        rates = topology.planned.get(key, Spans()).holding(*span_s)
        return max((rate_mbps if math.isnan(each) else each for each in rates), default=None)
    if radio and topology.planned is None:
        return radio.rate_mbps or (radio.symbol_rate_mbaud or 0) * _MOST_DVB_S2_BITS
    return rate_mbps


def check_links(run: Run, found: Findings) -> None:
    found.checked["grant"] += len(run.contacts)
    for row in run.contacts:
        # Formats 1 and 2 call the hop on board an ISL.
        kinds = (ISL, ONBOARD) if row.link == ISL and not run.is_timed(row.round) else (row.link,)
        if not any(run.topology.joins(row.src, row.dst, kind) for kind in kinds):
            message = f"the scenario has no {row.link} from {row.src} to {row.dst}"
            found.blame("grant", run.place(row), message)
        elif bool(row.station) != (row.link in (UPLINK, DOWNLINK)):
            message = "an uplink or a downlink names its station, and no other link does"
            found.blame("grant", run.place(row), message)
        elif (most := most_rate_mbps(run, row)) is None:
            message = f"the plan file has no contact from {row.src} to {row.dst} from {_span(row)}"
            found.blame("grant", run.place(row), message)
        elif row.rate_mbps > most:
            message = f"{row.rate_mbps:g} Mbps is above the scenario's {most:g}"
            found.blame("grant", run.place(row), message)


def check_terminals(run: Run, found: Findings) -> None:
    """In a grid, a satellite has one partner in each of at most two other planes."""
    if run.terms.links.isl.topology != "grid" or run.terms.links.plan:
        return
    partners: defaultdict[str, dict[int, str]] = defaultdict(dict)
    for row in run.contacts:
        if row.link == ISL and GROUND not in row[1:3] and plane_of(row.src) != plane_of(row.dst):
            own, plane = partners[row.src], plane_of(row.dst)
            if own.get(plane, row.dst) != row.dst or len({*own, plane}) > 2:
                message = f"{row.src} links to {row.dst} as well as {' and '.join(own.values())}"
                found.blame("grant", run.place(row), message)
            else:
                own[plane] = row.dst


def antennas_by_station(run: Run) -> dict[str, int]:
    """Of those that have a limit."""
    ground = run.terms.ground
    own = {station.name: station.antennas for station in ground.stations}
    return {name: n for name in run.terms.stations if (n := own.get(name) or ground.antennas)}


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
