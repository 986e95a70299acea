import json
import re
from datetime import timedelta

import numpy as np
import pytest
from orbits.element_files import (
    EPOCH,
    as_csv,
    as_json,
    as_kvn,
    as_omm,
    as_tle,
    as_xml,
    ring,
    satellite,
    with_checksum,
)
from sgp4.api import Satrec

from fedorbit.errors import InputError
from fedorbit.network.passes import Passes
from fedorbit.network.planning import Planner
from fedorbit.orbits.fleet import build_fleet, left_out

BIRDS = [satellite(900, 5, 3, drag=-2.5e-5), satellite(41917, 120, 200, 550, 53, days=-0.25)]
TLE = as_tle(BIRDS)


def on_element_lines(change):
    return as_tle([name, change(one), change(two)] for name, one, two in BIRDS)


def with_epochs(change):
    return json.dumps([row | {"EPOCH": change(row["EPOCH"])} for row in as_omm(BIRDS)])


def as_records(*keys):
    return [dict(zip(keys, lines, strict=True)) for lines in BIRDS]


def tagged(record):
    return "".join(f"<{key}>{value}</{key}>" for key, value in record.items())


SAME_BIRDS = {
    "three lines": TLE,
    "Space-Track's names": TLE.replace("BIRD", "0 BIRD"),
    "CRLF and BOM": TLE.replace("\n", "  \r\n").encode("utf-8-sig"),
    "title and blank lines": "My satellites\n\n" + TLE.replace("\n", "\n\n"),
    "space-padded number": TLE.replace(" 00900", "   900"),
    "plus signs": on_element_lines(
        lambda line: with_checksum(line.replace(" .0000", "+.0000").replace(" 00000-0", "+00000+0"))
    ),
    "leading zeros": TLE.replace("   5.0000", " 005.0000").replace("  86.0", " 086.0"),
    "space-padded day": TLE.replace("26060", "26 60"),
    "no checksum": on_element_lines(lambda line: line[:68]),
    "no designator": on_element_lines(lambda line: with_checksum(line.replace("24001A", " " * 6))),
    "non-breaking spaces": TLE.replace(" ", "\xa0"),
    "collapsed spaces": re.sub(" +", " ", TLE),
    "JSON": as_json(BIRDS),
    "JSON of texts": json.dumps([{k: str(v) for k, v in row.items()} for row in as_omm(BIRDS)]),
    "epochs with Z": with_epochs(lambda epoch: epoch + "Z"),
    "epochs with no fraction": with_epochs(lambda epoch: epoch[:19]),
    "epochs by day of year": with_epochs(lambda epoch: epoch.replace("03-01", "060")),
    "CSV": as_csv(BIRDS),
    "CSV from a spreadsheet": "Birds;;\n\n" + as_csv(BIRDS, delimiter=";").replace(".", ","),
    "CSV in lower case": as_csv(BIRDS).replace("MEAN_MOTION", "mean_motion"),
    "XML": as_xml(BIRDS),
    "KVN": as_kvn(BIRDS),
    "a title that names a keyword": "Sorted by mean motion\n" + TLE,
    "space-padded eccentricity": TLE.replace(" 0002000 ", "    2000 "),
    "blank second derivative": on_element_lines(lambda x: x.replace(" 00000-0", " " * 8)[:68]),
    "Space-Track's lines": json.dumps(as_records("OBJECT_NAME", "TLE_LINE1", "TLE_LINE2")),
    "SatNOGS's lines": json.dumps(as_records("tle0", "tle1", "tle2")).replace("BIRD", "0 BIRD"),
    "lines in a wrapper": json.dumps({"total": 2, "member": as_records("name", "line1", "line2")}),
    "lines by name": json.dumps({name: lines for name, *lines in BIRDS}),
    "lines in one text": json.dumps([{"name": x[0], "tle": "\r\n".join(x[1:])} for x in BIRDS]),
    "lines in lists": json.dumps(BIRDS),
    "OMM in a wrapper": json.dumps({"data": as_omm(BIRDS)}),
    "lines in CSV": "Line 2,Line 1,Name\n" + "".join(",".join(x[::-1]) + "\n" for x in BIRDS),
    "lines in one cell": "tle\n" + "".join(f'"{as_tle([lines])}"\n' for lines in BIRDS),
    "lines in XML": "<xml>"
    + "".join(f"<item>{tagged(x)}</item>" for x in as_records("NAME", "TLE_LINE1", "TLE_LINE2"))
    + "</xml>",
}


@pytest.mark.parametrize("form", SAME_BIRDS)
def test_every_form_gives_the_orbits_that_sgp4_reads_from_the_clean_lines(form, load_elements):
    scenario = load_elements(SAME_BIRDS[form])
    fleet = {craft.name: craft.elements for craft in build_fleet(scenario)}
    assert (scenario.start, left_out(scenario), len(fleet)) == (EPOCH, [], 2)
    for name, one, two in BIRDS:
        due_km = Satrec.twoline2rv(one, two).sgp4(2461110.5, 0.3)[1]
        assert fleet[name].sgp4(2461110.5, 0.3)[1] == pytest.approx(due_km, abs=1e-4)


def test_large_numbers_and_nameless_sets(load_elements):
    alpha5 = [line.replace("02931", "J2931") for line in satellite(2931)]
    two_lines = "A title\n" + as_tle([alpha5[1:], satellite(7)[1:]])
    for entry in (182_931, "J2931"):
        assert [c.name for c in build_fleet(load_elements(two_lines, select=entry))] == ["182931"]
    omm = json.dumps(
        [row | {"NORAD_CAT_ID": 799_500_001 + k} for k, row in enumerate(as_omm(BIRDS))]
    )
    assert [c.name for c in build_fleet(load_elements(omm, select=799_500_002))] == ["BIRD 41917"]


def test_satellites_of_one_name_are_told_apart(load_elements):
    scenario = load_elements(re.sub(r"BIRD \d+", "DEB", TLE), select="deb")
    assert {craft.name for craft in build_fleet(scenario)} == {"DEB (900)", "DEB (41917)"}


@pytest.mark.parametrize(
    ("keys", "numbers"),
    [
        ({"select": "bird 1?"}, [10, 11, 12]),
        ({"select": [9, "BIRD 12", "00011"]}, [9, 11, 12]),
        ({"select": "BIRD 1*", "exclude": 11}, [10, 12]),
        ({"select": "* [DTC]"}, [8]),
    ],
)
def test_selection(keys, numbers, load_elements):
    text = as_tle(ring(8, 5)).replace("BIRD 8", "BIRD 8 [DTC]")
    assert [int(c.name.split()[1]) for c in build_fleet(load_elements(text, **keys))] == numbers


@pytest.mark.parametrize(("start_days", "epoch_days"), [(-3, 0), (1.9, 0), (2.1, 4), (None, 9)])
def test_of_several_epochs_the_nearest_is_taken(start_days, epoch_days, load_elements):
    history = as_tle(satellite(5, days=days) for days in (4, 9, 0, 4))
    start = None if start_days is None else EPOCH + timedelta(days=start_days)
    (craft,) = build_fleet(load_elements(history, start))
    assert craft.elements.jdsatepoch + craft.elements.jdsatepochF == 2461101 + epoch_days


NAME, ONE, TWO = satellite(77)
FLAWS = {
    "line 9): the line's checksum is": [NAME, ONE, TWO.replace("86.0", "87.0")],
    "line 8): its second line is missing": [NAME, ONE],
    "line 8): its first line is missing": [NAME, TWO],
    "line 9): the line is cut short": [NAME, ONE, TWO[:58]],
    "line 8): the line is cut short, or": [
        NAME,
        with_checksum(ONE[:54] + "1    -4" + ONE[61:]),
        TWO,
    ],
    "line 9): the line is cut short, or": [NAME, ONE, TWO.replace("0002000", "0002   ")],
    "line 8): its second line is of another satellite, 78": [NAME, ONE, satellite(78)[2]],
    "line 8): its inclination is 186": [NAME, ONE, with_checksum(TWO.replace(" 86.0", "186.0"))],
    "line 8): its elements are for SGP4-XP": [NAME, with_checksum(ONE[:62] + "4" + ONE[63:]), TWO],
    "line 8): its nearest epoch, 2025-11-21, is 100.0 days from start": satellite(77, days=-100),
    "line 8): by SGP4 it has decayed": satellite(77, altitude=200, drag=0.01, days=-20),
}


@pytest.mark.parametrize("cause", FLAWS)
def test_an_unusable_object_is_listed_or_if_asked_for_refused(cause, load_elements):
    text = as_tle([*BIRDS, FLAWS[cause], satellite(3)])
    scenario = load_elements(text)
    (note,) = left_out(scenario)
    assert str(note).startswith(f"BIRD 77 (77, {cause}")
    assert len(build_fleet(scenario, with_strays=True)) == 3
    with pytest.raises(InputError, match=re.escape(cause)):
        load_elements(text, select=[900, 77])


@pytest.mark.parametrize(
    ("fields", "drag"),
    [
        (" 00000-0 87000-10", 8.7e-11),
        (" 00000-0-87000-10", -8.7e-11),
        (" 00000-0 -87000-10", -8.7e-11),
        (" 12345-10  87000-4", 8.7e-5),
        (" 00000-0    870-2", 8.7e-5),
        ("          87000-4", 8.7e-5),
        (" 12345-5         ", 0),
    ],
)
def test_the_drag_term_is_read_whole_and_from_its_own_field(fields, drag, load_elements):
    one = f"{ONE[:44]}{fields}{ONE[61:]}"
    (craft,) = build_fleet(load_elements(as_tle([[NAME, one, TWO]]), verify_checksums=False))
    assert craft.elements.bstar == pytest.approx(drag, rel=1e-12, abs=0)


def test_a_set_whose_lines_both_begin_wrongly_is_listed(load_elements):
    scenario = load_elements(TLE + as_tle([[NAME, ONE[2:], TWO[2:]]]))
    assert str(left_out(scenario)[0]) == "BIRD 77 (line 8): the line's start is damaged"


def test_a_record_with_no_elements_among_others_is_listed(load_elements):
    records = [*as_records("name", "line1", "line2"), {"name": "LOST", "line1": None}]
    (note,) = left_out(load_elements(json.dumps({"member": records})))
    assert str(note) == "LOST (entry 3): it has no EPOCH, and no lines of a TLE"


def test_a_fraction_of_a_second_in_its_own_field_counts(load_elements):
    row = as_omm(BIRDS)[0] | {"EPOCH": "2026-03-01 12:00:00", "EPOCH_MICROSECONDS": "250000"}
    assert load_elements(json.dumps(row)).start == EPOCH + timedelta(seconds=0.25)


def test_a_constant_checksum_is_refused_with_the_key_that_lets_it_in(load_elements):
    text = on_element_lines(lambda line: line[:68] + "9")
    with pytest.raises(InputError, match=r"set constellation\.verify_checksums=false"):
        load_elements(text)
    scenario = load_elements(text, verify_checksums=False)
    assert (len(build_fleet(scenario)), left_out(scenario)) == (2, [])


def test_a_decayed_object_is_caught_where_sgp4_reports_no_error(load_elements):
    lines = satellite(77, altitude=300, drag=0.05, days=-25)
    error, place_km, _ = Satrec.twoline2rv(*lines[1:]).sgp4(2461101, 0)
    assert error == 0
    assert np.linalg.norm(place_km) > 1e10
    with pytest.raises(InputError, match=r"no usable satellite: BIRD 77 \(77, line 2\): by SGP4"):
        load_elements(as_tle([lines]), EPOCH)


def test_a_satellite_that_re_enters_during_a_run_loses_its_links_then(load_elements):
    falling = satellite(3, along=1, altitude=230, tilt=53, drag=0.012)
    text = as_tle([*ring(1, 2, altitude=230, tilt=53), falling])
    satrec = Satrec.twoline2rv(*falling[1:])
    down_s = next(
        60 * k for k in range(1440) if not np.linalg.norm(satrec.sgp4_tsince(k)[1]) > 6371 + 80
    )
    planner, passes = Planner(load_elements(text)), Passes(load_elements(text))
    (index,) = [k for k, craft in enumerate(passes.fleet) if craft.name == "BIRD 3"]
    assert down_s - 180 <= passes.lost_s[index] <= down_s
    assert 0 < max(p.end_s for p in passes.passes if p.craft == index) <= down_s
    assert any(note.startswith("BIRD 3 re-enters at about 2026-03-0") for note in planner.check())
    node = passes.fleet[index].node
    plan = planner.plan(with_backhaul=False)
    contacts = [each for each in plan.contacts_of(plan.table) if node in each[:2]]
    assert min(each.start_s for each in contacts if each.link == "isl") == 0
    assert max(each.end_s for each in contacts) <= down_s
    early = Passes(load_elements(text, rounds=12))
    assert [craft.name for craft in early.fleet] == [c.name for c in passes.fleet]


@pytest.mark.parametrize(
    ("content", "keys", "message"),
    [
        (TLE, {"start": "2026-08-01T00:00Z"}, "days from start; --set start=null takes"),
        (TLE, {"select": "BIRD"}, "has no 'BIRD'; did you mean 'BIRD*'?"),
        (TLE, {"select": "BRID 900"}, "did you mean 'BIRD 900'?"),
        (TLE, {"exclude": "*"}, "exclude leaves no satellite"),
        (TLE, {"planes": 6}, "planes does not go with elements"),
        (TLE, {"plane_members": [[900], [41917, 900]]}, "BIRD 900 (900, line 2) is there twice"),
        (TLE, {"min_per_plane": 2}, "the largest plane has 1"),
        ("No GP data found\n", {}, "holds no elements"),
        (TLE.encode("utf-16"), {}, "save it as UTF-8"),
        (as_json(BIRDS)[:-9], {}, "line 1: not valid JSON"),
        ("[" * 100_000, {}, "nests too deeply"),
        (as_xml(BIRDS)[:-9], {}, "not valid XML"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><a/>', {}, "declares XML entities"),
        (as_csv(BIRDS).replace("BSTAR", "B"), {}, "BIRD 900 (900, line 2): it has no BSTAR"),
        (as_json(BIRDS).replace("TEME", "GCRF"), {}, "entry 1): its REF_FRAME is GCRF, not TEME"),
        (with_epochs(lambda epoch: "01/03/2026 12:00"), {}, "its EPOCH is '01/03/2026 12:00'"),
        (as_kvn(BIRDS).replace("[deg]", "[rad]"), {}, "give it in [deg]"),
        (as_xml(BIRDS).replace("<INCLINATION", '<INCLINATION units="rad"'), {}, "give it in [deg]"),
        (as_csv(BIRDS).replace("REV_AT_EPOCH", "BSTAR"), {}, "its BSTAR is '12 and "),
        (as_json(BIRDS).replace("REV_AT_EPOCH", "BSTAR"), {}, "its BSTAR is '12 and "),
        (as_kvn(BIRDS[:1]) + as_kvn(BIRDS[1:]).partition("\n")[2], {}, "is 900 and 41917"),
        (as_csv(BIRDS[:1]).partition("e-05")[0], {}, "line 2): the line is cut short"),
        ("".join(",".join(x) + "\n" for x in BIRDS), {}, "begin a table with name,line1,line2"),
        (with_epochs(lambda epoch: "2026-400" + epoch[10:]), {}, "not a time like"),
        (with_epochs(lambda epoch: epoch[:16]), {}, "not a time like"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_bad_input_names_its_cause(content, keys, message, load_elements):
    with pytest.raises(InputError, match=re.escape(message)):
        load_elements(content, **keys)


def test_a_start_moved_by_seconds_or_given_with_an_offset_finds_the_same_passes(load_elements):
    def passes(start):
        plan = Passes(load_elements(TLE, start))
        shift_s = (plan.scenario.start - EPOCH).total_seconds()
        inside = [p for p in plan.passes if 60 < p.start_s + shift_s < 80_000]
        return np.array([(p.start_s + shift_s, p.end_s + shift_s, *p[2:]) for p in inside])

    plain = passes("2026-03-01T12:00:00Z")
    assert len(plain) > 15
    assert passes("2026-03-01T17:30:00+05:30").tolist() == plain.tolist()
    for start in ("2026-03-01T12:00:07.25Z", "2026-03-01T11:59:31Z"):
        assert passes(start) == pytest.approx(plain, abs=0.01)


def test_a_span_that_holds_only_a_rise_or_only_a_set(load_elements):
    whole = max(Passes(load_elements(TLE)).passes, key=lambda p: p.end_s - p.start_s)

    def seen_from(start_s):
        plan = Passes(load_elements(TLE, EPOCH + timedelta(seconds=start_s), rounds=1))
        (found,) = [p for p in plan.passes if p[2:4] == whole[2:4]]
        return found

    rising, setting = seen_from(whole.start_s - 270), seen_from(whole.end_s - 30)
    assert (*rising[:2], *setting[:2]) == pytest.approx((270, 300, 0, 30), abs=0.01)
    assert 10 < rising.max_elevation_deg < 15 < whole.max_elevation_deg
    assert 10 < setting.max_elevation_deg < 15


def test_max_age_days_decides_how_old_elements_may_be(load_elements):
    start = (EPOCH + timedelta(days=10)).isoformat()
    assert load_elements(TLE, start, max_age_days=11).constellation.plane_sizes
    with pytest.raises(InputError, match="days from start"):
        load_elements(TLE, start, max_age_days=9)
