import math
from datetime import timedelta

import pytest
from orbits.element_files import EPOCH, as_csv, as_tle, satellite
from sgp4.api import Satrec

from fedorbit.errors import InputError
from fedorbit.orbits.fleet import build_fleet, left_out

PLACES = [(node, along) for node in (10, 100) for along in (0, 90, 180, 270)]


def sharing(number, name="SAT {}", days_apart=0):
    return [
        [name.format(k), *satellite(number, node, along, days=k * days_apart)[1:]]
        for k, (node, along) in enumerate(PLACES)
    ]


@pytest.mark.parametrize(
    ("number", "name", "days_apart"),
    [
        (99999, "SAT {}", 0),
        (99999, "SAT {}", 0.01),
        (99999, "SAT", 0),
        (0, "", 0.01),
        (1, "SAT {}", 0),
        (1, "SAT {}", 0.01),
        (1, "", 0),
    ],
)
@pytest.mark.parametrize("write", [as_tle, as_csv])
def test_satellites_of_one_number_stay_apart(write, number, name, days_apart, load_elements):
    lines = [[name or " ", *two] for name, *two in sharing(number, name, days_apart)]
    scenario = load_elements(write(lines))
    fleet = build_fleet(scenario)
    assert (scenario.constellation.plane_sizes, left_out(scenario)) == ([4, 4], [])
    places = [
        (round(math.degrees(c.elements.nodeo)), round(math.degrees(c.elements.mo))) for c in fleet
    ]
    assert sorted(places) == PLACES
    assert len({craft.name for craft in fleet}) == 8


@pytest.mark.parametrize("number", [1, 99999])
def test_a_close_formation_is_two_satellites(number, load_elements):
    pair = [[name, *satellite(number, along=x)[1:]] for name, x in (("LEAD", 0), ("TRAIL", 0.01))]
    assert [craft.name for craft in build_fleet(load_elements(as_tle(pair)))] == ["LEAD", "TRAIL"]


def test_each_is_selected_placed_and_left_out_on_its_own(load_elements):
    lines = sharing(99999)
    lines[3] = lines[3][:2]
    text = as_tle(lines)
    assert [c.name for c in build_fleet(load_elements(text, select="SAT 5"))] == ["SAT 5"]
    assert len(build_fleet(load_elements(text, select=99999))) == 7
    with pytest.raises(InputError, match=r"SAT 3 .* its second line is missing"):
        load_elements(text, select=["SAT 2", "SAT 3"])
    fleet = build_fleet(load_elements(text, min_per_plane=4), with_strays=True)
    assert [c.node for c in fleet[4:]] == ["object-99999", "object-99999-2", "object-99999-3"]


def test_a_renamed_satellite_stays_one(load_elements):
    _, *first = satellite(60000)
    moved = Satrec.twoline2rv(*first)
    moved.sgp4_tsince(1440)
    _, *second = satellite(60000, math.degrees(moved.Om), math.degrees(moved.om + moved.mm), days=1)
    text = as_tle([["OBJECT A", *first], ["ALIAS", *first], ["DOVE", *second]])
    for keys in ({}, {"select": "OBJECT A"}):
        assert [craft.name for craft in build_fleet(load_elements(text, **keys))] == ["DOVE"]


def test_a_later_fit_for_one_epoch_replaces_the_earlier(load_elements):
    text = as_tle([satellite(5), satellite(5, along=0.01)])
    (craft,) = build_fleet(load_elements(text, EPOCH + timedelta(days=1)))
    assert math.degrees(craft.elements.mo) == pytest.approx(0.01)
