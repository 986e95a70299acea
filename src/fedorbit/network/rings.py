"""The ring of each plane, and the refusal of rings that cannot work."""

import math
from collections.abc import Sequence
from itertools import groupby

import numpy as np

from fedorbit.errors import InputError
from fedorbit.network.plan import NO_STATION, ContactTable
from fedorbit.orbits.constellation import MEAN_EARTH_RADIUS_KM, Spacecraft, positions_km
from fedorbit.orbits.sightlines import CLEARANCE_KM, Pairs, Sight
from fedorbit.orbits.tracks import Indices, Tracks
from fedorbit.scenario.schema import Scenario

Ring = Sequence[Spacecraft]


def rings_of(fleet: Sequence[Spacecraft]) -> list[Ring]:
    return [list(ring) for _, ring in groupby(fleet, lambda craft: craft.plane)]


def ring_hops(size: int) -> tuple[Indices, Indices]:
    """Each slot with the next. Two satellites share one hop, and one has none."""
    slots = np.arange(size if size > 2 else size - 1)
    return slots, (slots + 1) % size


def ring_pairs(ring: Tracks) -> Pairs:
    slots, nexts = ring_hops(len(ring.lost_s))
    return Pairs(ring, slots, ring, nexts)


def refuse_dead_rings(
    scenario: Scenario, fleet: Sequence[Spacecraft], table: ContactTable, span_s: float
) -> None:
    """`table` numbers the satellites from 1."""
    senders = np.unique(table["src"][table["station"] == NO_STATION])
    alive = {fleet[index - 1].plane for index in senders.tolist()}
    dead = [ring for ring in rings_of(fleet) if len(ring) > 1 and ring[0].plane not in alive]
    # A designed shell fails as a whole, but a catalogue may hold one odd plane among good ones.
    if dead and not scenario.constellation.elements:
        raise _refusal(scenario, dead[0], span_s)
    if dead and not alive:
        raise _refusal(scenario, max(dead, key=len), span_s)


def _refusal(scenario: Scenario, ring: Ring, span_s: float) -> InputError:
    plane, max_range_km = ring[0].plane, scenario.links.isl.max_range_km
    places_km = positions_km(ring, scenario.start, np.zeros(1))[:, :, 0]
    apart_km = np.linalg.norm(places_km - np.roll(places_km, -1, axis=1), axis=0).max()
    if (radio := scenario.links.isl.radio) and (reach_km := radio.modes()[0][-1]) < apart_km:
        return InputError(
            f"links.isl.radio: it reaches {reach_km:,.0f} km, and neighbours in plane {plane} are"
            f" up to {apart_km:,.0f} km apart; raise its power or gains, or lower its rate"
        )
    pairs = ring_pairs(Tracks(ring, scenario.start, span_s))
    if max_range_km and len(pairs.sightlines(Sight(), span_s).pairs):
        return InputError(
            f"links.isl.max_range_km: neighbours in plane {plane} are up to {apart_km:,.0f} km"
            f" apart and never within {max_range_km:,g} km; raise the range past that, or set"
            " links.isl.model to assumed"
        )
    settings = scenario.constellation
    if settings.elements:
        radius_km = ring[0].elements.a * ring[0].elements.radiusearthkm
        mend = "select planes of {} or more, evenly spaced, or set"
    else:
        planes_so_far = np.cumsum([shell.planes for shell in settings.walker_shells])
        index = int(np.searchsorted(planes_so_far, plane, side="right"))
        radius_km = MEAN_EARTH_RADIUS_KM + settings.walker_shells[index].altitude_km
        shell = f"shells.{index}." if settings.shells else ""
        mend = f"set constellation.{shell}per_plane to {{}} or more, or"
    half_gap_rad = math.acos(min((MEAN_EARTH_RADIUS_KM + CLEARANCE_KM) / radius_km, 0.9999))
    if max_range_km:
        half_gap_rad = min(half_gap_rad, math.asin(min(max_range_km / 2 / radius_km, 1)))
    needed = max(math.ceil(math.pi / half_gap_rad), len(ring) + 1)
    return InputError(
        f"links.isl.model: the Earth always stands between neighbours in plane {plane};"
        f" {mend.format(needed)} links.isl.model to assumed; or set links.isl.topology to"
        " in_sight, for the links that do exist, or to none"
    )
