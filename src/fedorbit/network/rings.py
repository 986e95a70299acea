"""When the hops of each ring are open, and the refusal of rings that cannot work."""

import math
from collections.abc import Sequence

import numpy as np

from fedorbit.errors import InputError
from fedorbit.orbits.constellation import MEAN_EARTH_RADIUS_KM, Spacecraft, positions_km
from fedorbit.orbits.sightlines import CLEARANCE_KM, ring_sightlines
from fedorbit.orbits.spans import Spans
from fedorbit.scenario.schema import Scenario

Ring = Sequence[Spacecraft]


def hop_count(ring: Ring) -> int:
    """Two satellites share one hop, and one has none."""
    return len(ring) if len(ring) > 2 else len(ring) - 1


def open_hops(scenario: Scenario, rings: Sequence[Ring], span_s: float) -> list[Spans]:
    """For each ring, when the hop from each slot to the next is open."""
    found = []
    for ring in rings:
        hops = hop_count(ring)
        spans = Spans(np.arange(hops), np.zeros(hops), np.full(hops, span_s))
        if scenario.links.isl.model == "line_of_sight" and hops:
            spans = ring_sightlines(ring, scenario.start, span_s, scenario.links.isl.max_range_km)
            spans = spans.until(np.where(np.arange(len(ring)) < hops, np.inf, 0))
        # A designed shell fails as a whole, but a catalogue may hold one odd plane among good ones.
        if hops and not len(spans.pairs) and not scenario.constellation.elements:
            raise _refusal(scenario, ring, span_s)
        found.append(spans)
    if any(map(hop_count, rings)) and not any(len(spans.pairs) for spans in found):
        raise _refusal(scenario, max(rings, key=len), span_s)
    return found


def _refusal(scenario: Scenario, ring: Ring, span_s: float) -> InputError:
    plane, max_range_km = ring[0].plane, scenario.links.isl.max_range_km
    if max_range_km and len(ring_sightlines(ring, scenario.start, span_s, None).pairs):
        places_km = positions_km(ring, scenario.start, np.zeros(1))[:, :, 0]
        apart_km = np.linalg.norm(places_km - np.roll(places_km, -1, axis=1), axis=0).max()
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
        f" {mend.format(needed)} links.isl.model to assumed; or, for satellites with no links"
        " between them, set links.isl.topology to none"
    )
