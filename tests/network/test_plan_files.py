"""Plans as files. Expected values are worked out by hand, or second by second."""

import csv
import io
import json
import math
import os
import random
import re
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest

from fedorbit.errors import InputError
from fedorbit.network import plan_files
from fedorbit.network.plan_files import PLAN_COLUMNS, PlanFile, plan_file, read_plan, write_plan

FORMS = ["ion", "hdtn", "plan"]
START = datetime(2026, 1, 1, tzinfo=UTC)


def read(text, origin="plan"):
    return read_plan(text.encode(), origin)


def rows(plan):
    """With names, and None for no rate."""
    named = (
        (plan.nodes[src], plan.nodes[dst], start, end, None if math.isnan(rate) else rate, delay)
        for src, dst, start, end, rate, delay in plan.table.tolist()
    )
    return sorted(named, key=lambda row: row[:4])


def both_ways(*passes):
    return sorted(
        (*pair, start, end, None, 0) for a, b, start, end in passes for pair in ((a, b), (b, a))
    )


def plan_of(contacts, nodes=("sat-0-0", "sat-0-1", "station:a")):
    return PlanFile(list(nodes), np.array(contacts, PLAN_COLUMNS), START, {x: x for x in nodes}, [])


def written(plan, form):
    remarks = write_plan(plan, form, out := io.StringIO())
    return out.getvalue(), remarks


def read_back(plan, form):
    """The contacts, under the names that they were written with."""
    again = read(written(plan, form)[0])
    return sorted((again.labels[src], again.labels[dst], *rest) for src, dst, *rest in rows(again))


def hdtn(*contacts):
    usual = {"source": 1, "dest": 2, "startTime": 0, "endTime": 60}
    lines = ",\n".join(json.dumps(usual | contact) for contact in contacts)
    return '{"contacts": [\n' + lines + "]}"


# ION


def test_ion_rates_are_bytes_and_a_range_holds_both_ways_unless_the_other_is_stated():
    plan = read(
        "1 10 ''\ns\nm horizon +0\n"
        "a contact +0 +60 10 2 125000\na contact +0 +60 2 10 1200\n"
        "a contact +5 +9 2 3 250000 # a note\na contact +5 +9 3 2 250000\n"
        "a range +0 +60 2 10 3\na range +0 +60 3 2 7\na range +0 +60 2 3 1\n"
    )
    assert (plan.nodes, plan.epoch, plan.labels, plan.remarks) == (["2", "3", "10"], None, {}, [])
    assert rows(plan) == [
        ("10", "2", 0, 60, 1, 3),
        ("2", "10", 0, 60, 0.0096, 3),
        ("2", "3", 5, 9, 2, 1),
        ("3", "2", 5, 9, 2, 7),
    ]


def test_ion_contact_is_cut_only_where_its_range_changes():
    plan = read(
        "a contact +10 +100 1 2 125000\n"
        "a range +0 +20 1 2 1\na range +20 +40 1 2 1\na range +40 +50 1 2 2\na range +70 +500 1 2 4"
    )
    spans = [(start, end, delay) for _, _, start, end, _, delay in rows(plan)]
    assert spans == [(10, 40, 1), (40, 50, 2), (50, 70, 0), (70, 100, 4)]
    assert "no range" in plan.remarks[0]


def test_ion_dates_and_the_reference_time():
    plan = read(
        "@ 2026/01/01-00:00:00\na contact +30 +90 1 2 125000\n@ +100\na contact +0 +10 1 2 125000\n"
        "a contact 2026/01/02-00:00:30 2026/01/02-00:01:00 1 2 125000\n"
    )
    assert plan.epoch == datetime(2026, 1, 1, 0, 0, 30, tzinfo=UTC)
    assert [row[2:4] for row in rows(plan)] == [(0, 60), (70, 80), (86400, 86430)]


def test_ion_deletes_and_changes_only_what_came_before():
    plan = read(
        "a contact +0 +10 1 2 125000\na contact +20 +30 1 2 125000\na contact +0 +10 2 1 125000\n"
        "a range +0 +99 1 2 5\nd range +0 1 2\nc contact +20 1 2 500000\nd contact +0 1 2\n"
        "d contact * 2 1\nc contact +40 2 1 1\na contact +40 +50 2 1 250000\n"
        "q\na contact +0 +1 7 8 1\n"
    )
    assert rows(plan) == [("1", "2", 20, 30, 4, 0), ("2", "1", 40, 50, 2, 0)]
    assert "after `q`" in plan.remarks[0]


def test_ion_names_each_contact_that_it_leaves_out():
    plan = read(
        "## begin ionadmin\na contact -1 0 9 9 0\na contact +0 +60 1 1 100\na contact 0 0 1 2 0\n"
        "a contact +60 +60 1 2 100\na contact +0 +60 1 2 0\na contact +0 +60 1 2 100 0\n"
        "a contact +0 +60 2 1 125000 0.5\n## end ionadmin\n"
        "## begin bpadmin\na protocol udp 1400 100\nq\n## end bpadmin\n",
        "host.rc",
    )
    assert (plan.nodes, rows(plan)) == (["1", "2", "9"], [("2", "1", 0, 60, 1, 0)])
    assert sorted(plan.remarks[:5]) == [
        "host.rc, line 3: left out 1 to 1, as it joins a node to itself",
        "host.rc, line 4: left out 1 to 2, as a time of 0, unlike +0, makes it hypothetical",
        "host.rc, line 5: left out 1 to 2, as it does not end after it starts",
        "host.rc, line 6: left out 1 to 2, as its rate is 0",
        "host.rc, line 7: left out 1 to 2, as its confidence is 0",
    ]
    assert "confidence below 1" in plan.remarks[5]


# HDTN


def test_hdtn_rates_old_keys_and_lines():
    plan = read(
        hdtn(
            {"rateBitsPerSec": 2_500_000, "rate": 9, "owlt": 1},
            {"source": "2", "dest": 1.0, "rate": "100", "note": "} {"},
            {"dest": 3},
            {"startTime": 60},
        ),
        "a.json",
    )
    assert rows(plan) == [
        ("1", "2", 0, 60, 2.5, 1),
        ("1", "3", 0, 60, None, 0),
        ("2", "1", 0, 60, 100, 0),
    ]
    assert plan.remarks[0] == "a.json, line 5: left out 1 to 2, as it does not end after it starts"
    assert "'note' is not read" in plan.remarks[1]
    assert "Mbit/s" in plan.remarks[2]


def test_hdtn_unix_times_are_dates():
    plan = read(hdtn({"startTime": 1_767_225_600, "endTime": 1_767_225_660}))
    assert (plan.epoch, rows(plan)[0][2:4]) == (START, (0, 60))


def test_overlaps_are_kept_and_repeats_read_once():
    plan = read(hdtn({}, {"startTime": 30, "endTime": 90}, {}))
    assert [row[2:4] for row in rows(plan)] == [(0, 60), (30, 90)]
    assert ["repeat" in plan.remarks[0], "overlap" in plan.remarks[1]] == [True, True]


# STK

STK_HEADER = '"Access","Start Time (UTCG)","Stop Time (UTCG)","Duration (sec)"\n'
STK_ROW = "1,9 Feb 2026 23:59:00.250,10 Feb 2026 00:01:00.750,120.500\n"
STK_LATER = "1,10 Feb 2026 01:59:00.250,10 Feb 2026 02:00:00.250,60.000\n"
STK_STATISTICS = f'\n"Global Statistics"\n"Min Duration",{STK_ROW}"Total Duration",,,,120.500\n\n'
STK_TEXT = """\
                                                      4 Jan 2027 10:00:00
Place-Troll-To-Satellite-A-1, Satellite-B-Sensor-Dish, Satellite-C:  Access Summary Report

Troll-To-A-1
------------
        Access        Start Time (UTCG)           Stop Time (UTCG)        Duration (sec)
        ------    ------------------------    ------------------------    --------------
             1     9 Feb 2026 23:59:00.250    10 Feb 2026 00:01:00.750           120.500

Global Statistics
-----------------
Min Duration 1     9 Feb 2026 23:59:00.250    10 Feb 2026 00:01:00.750           120.500
Mean Duration                                                                    120.500

Troll-To-C
----------
No Access Found

Troll-To-Dish
-------------
        Access        Start Time (UTCG)           Stop Time (UTCG)        Duration (sec)
        ------    ------------------------    ------------------------    --------------
             1    10 Feb 2026 01:59:00.250    10 Feb 2026 02:00:00.250            60.000
"""


@pytest.mark.parametrize(
    "text",
    [
        STK_TEXT,
        STK_TEXT.replace(":  Access", ", Satellite-Idle" * 10_000 + ":  Access"),
        f"Satellite-A-1-To-Facility-Troll\n{STK_HEADER}{STK_ROW}{STK_STATISTICS}"
        f"Satellite/B to Target/Troll/Receiver/Rx\n{STK_HEADER}{STK_LATER}",
        f'{STK_HEADER[:-1]},"To Object","From Object","To Parent","From Parent"\n'
        f'{STK_ROW[:-1]},"To Place Troll","From Satellite A-1","No Parent","No Parent"\n'
        f"{STK_STATISTICS}"
        f'{STK_LATER[:-1]},"To Receiver Rx","From Sensor S","Place Troll","Satellite B"\n',
        f'"Strand Name",{STK_HEADER}Satellite/A-1 to Place/Troll,{STK_ROW}'
        f"Place/Troll to Satellite/B,{STK_LATER}",
    ],
    ids=["text", "long title", "sections", "columns", "strands"],
)
def test_stk_reports_of_one_plan(text):
    plan = read(text)
    assert rows(plan) == both_ways(("A-1", "Troll", 0, 120.5), ("B", "Troll", 7200, 7260))
    assert plan.epoch == datetime(2026, 2, 9, 23, 59, 0, 250_000, tzinfo=UTC)
    assert (plan.labels, plan.remarks) == ({"Troll": "station:Troll"}, [])


def test_stk_objects_from_the_file_name():
    plan = read(STK_HEADER + STK_ROW, "in/Satellite-Sat-4-To-Place-La_Paz_Access (1).csv")
    assert rows(plan) == both_ways(("Sat-4", "La_Paz", 0, 120.5))
    assert plan.labels == {"La_Paz": "station:La_Paz"}
    with pytest.raises(InputError, match="line 4: a table of other objects"):
        read(STK_HEADER + STK_ROW + STK_HEADER + STK_LATER, "Satellite-A-To-Place-B_Access.csv")


def test_a_station_and_a_satellite_of_one_name_are_two_nodes():
    plan = read(STK_HEADER + STK_ROW, "Satellite-X-To-Place-X_Access.csv")
    assert (plan.nodes, plan.labels) == (["station:X", "X"], {"station:X": "station:X"})


@pytest.mark.parametrize(
    ("unit", "start", "end"),
    [
        ("ISO-YMD", "2026-01-01T00:00:00.000", "2026-01-01T00:01:30.000"),
        ("ISO-YD", "2026-001T00:00:00", "2026-001T00:01:30"),
        ("UTCG", "01-JAN-2026 0:00:00", "1\xa0Jan 2026 00:01:30"),
        ("UTC", "2026-01-01 01:00:00+01:00", "2026/1/1 00:01:30Z"),
        ("EpSec", "0", "90"),
        ("EpMin", "0", "1.5"),
    ],
)
def test_stk_spellings_of_time(unit, start, end):
    plan = read(f"A-To-B\nStart Time ({unit}),Stop Time ({unit})\n{start},{end}\n")
    assert rows(plan) == both_ways(("A", "B", 0, 90))
    assert plan.epoch == (None if unit.startswith("Ep") else START)


# Our own tables


def test_the_passes_of_a_run():
    path = Path(__file__).parents[1] / "formats/run-v2/contacts.csv"
    plan = read_plan(path.read_bytes(), str(path))
    assert rows(plan) == both_ways(("sat-0-0", "a", 0, 421.769), ("sat-0-0", "b", 599.77, 900))
    assert plan.labels == {"a": "station:a", "b": "station:b", "sat-0-0": "sat-0-0"}
    assert (plan.epoch, plan.remarks) == (START, [])


def test_a_station_in_passes_stays_text():
    plan = read('satellite,station,start,end\nS,\'=1+1,0,9\nS,"x\na contact +0 +1 1 2 3",0,9\n')
    assert set(plan.labels.values()) == {"station:=1+1", "station:x\na contact +0 +1 1 2 3"}


@pytest.mark.parametrize(
    "text",
    [
        "src,dst,start_s,end_s,rate_mbps,delay_s\nA,ground,60,150,1.5,0.25\n",
        "\ufeffPlan\r\n\r\nTo;From;Start;Stop;Rate (kbit/s);OWLT\r\nground;A;60;150;1500;0,25\r\n",
        "source\tdest\tstart_min\tduration_s\trate_bps\tdelay_ms\nA\tground\t1\t90\t1.5e6\t250\n",
        "src;dst;start;end;Mbps;delay_s\nA;ground;60,0;150;1,500;0,25\n#B;A;0;9;1;0\n",
    ],
)
def test_tables_written_by_hand(text):
    plan = read(text)
    assert (rows(plan), plan.labels) == (
        [("A", "ground", 60, 150, 1.5, 0.25)],
        {"ground": "ground"},
    )


def test_a_column_that_is_not_read_is_named():
    assert read("src,dst,start,end,band\nA,B,0,9,X\n").remarks == [
        "plan: the column 'band' is not read"
    ]


OURS = "src,dst,start,end"
ION = "a contact +0 +9 1 2 100\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is not a contact plan"),
        (f"{OURS}\nA,B,9,9\n", "no contact that can be used; plan, line 2: left out A to B"),
        (f"{OURS},rate\nA,B,0,9,1\n", "line 1: cannot use the column 'rate'"),
        (f"{OURS},Rate (MBps)\nA,B,0,9,1\n", "cannot use the column 'Rate (MBps)'"),
        (f"{OURS},rate MB/s\nA,B,0,9,1\n", "cannot use the column 'rate MB/s'"),
        (f"{OURS},bidirectional\nA,B,0,9,yes\n", "cannot use the column"),
        (f"{OURS},end_s\nA,B,0,9,8\n", "'end' and 'end_s' both give the end"),
        (f"{OURS},rate_mbps\nA,B,0,9,1\nA,B,10,1", "line 3: has 4 cells under 5 columns"),
        (f"{OURS}\nA,B,0,9,5\n", "line 2: has 5 cells"),
        (f"{OURS}\nA,,0,9\n", "a node has no name"),
        (f"{OURS}\nA,B,0,9 min\n", "the end is '9 min'"),
        (f"{OURS}\nA,B,nan,9\n", "the start is 'nan'"),
        (f'{OURS}\nA,B,0,"1,500"\n', "'1,500' is ambiguous"),
        ("src;dst;start;end\nA;B;0,5;1.500\n", "'1.500' is ambiguous"),
        (f"{OURS}\nA,B,46023.25,46023.5\n", "a spreadsheet's count of days"),
        (f"{OURS}\nA,B,1767225600000,1767225660000\n", "give seconds"),
        (f"{OURS}\nA,B,01/02/2026 10:00,01/02/2026 11:00\n", "write it like 2026-01-31"),
        (f"{OURS}\nA,B,2026-01-01T10:00:00 CET,2026-01-02\n", "write it like"),
        (f"{OURS}\nA,B,2026-01-01,600\n", "dates and relative times are mixed"),
        (f"{OURS},delay_s\nA,B,0,9,-1\n", "the delay is negative"),
        ("src,station,start,end\nA,B,0,9\n", "in src and dst, or else in satellite and station"),
        (STK_HEADER + STK_ROW, "line 2: nothing says which nodes"),
        (STK_HEADER.replace("UTCG", "LCLG") + STK_ROW, "column 'Start Time (LCLG)'"),
        (f"A-To-B\n{STK_HEADER}1,1 Jan 2026 00:00,1 Jan 2026 00:02,95.1\n", "120 s apart"),
        (f"A-To-B\n{STK_HEADER}{STK_ROW}{STK_LATER.replace(',', ';')}", "line 4: has 1 cells"),
        (f"A-To-B\nTo Object,{STK_HEADER}C,{STK_ROW}", "both From Object and To Object"),
        (f"Strand,{STK_HEADER}A to B to C,{STK_ROW}", "not one pair of objects"),
        (STK_TEXT.replace("Satellite-C:", "Satellite-C-Sensor-Dish:"), "2 objects are named"),
        (f"{ION}a contcat +0 +9 2 1 100", "line 2: ionadmin has no command 'a contcat'"),
        (f"{ION}a contact +0 +9 2 1", "write `a contact START STOP FROM TO"),
        (f"{ION}a contact 0 60 2 1 100", "the time '0' is not like +60"),
        (f"{ION}a contact +0 +9 2 1 100k", "the rate is '100k'"),
        (f"{ION}a contact +0 +9 2 1 100 3", "the confidence is 3"),
        (f"{ION}a contact +0 +9 earth 1 100", "'earth' is not a node's number"),
        (f"{ION}a range 2026/01/01-00:00:00 +9 1 2 1", "start with a line like `@"),
        (f'# fedorbit node 1 "sat-0-0"\n# fedorbit node 2 "sat-0-0"\n{ION}', "says of 2 nodes"),
        (hdtn({}, {"endTime": None}), "line 3: the endTime is 'None'"),
        (hdtn({"endTime": True}), "the endTime is 'True'"),
        (hdtn({"endTime": 10**400}), "which is no number"),
        (hdtn({"rateMbps": 5}), "HDTN has no key 'rateMbps'"),
        (hdtn({}).replace('"dest"', '"to"'), "this contact has no dest"),
        (hdtn({}).replace("60", '60, "endTime": 90'), "the endTime is '60 and 90'"),
        (hdtn({}).replace('"contacts"', '"contacts": [], "spare"'), "all in one list"),
        (hdtn({})[:-1], "not valid JSON"),
        (hdtn({})[:-1] + ', "fedorbitNodes": [1]}', "must give a name for each number"),
    ],
    ids=lambda value: value[-30:],
)
def test_what_cannot_be_wholly_read_is_refused(text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read(text)


def test_a_damaged_file_is_read_or_refused_and_never_crashes():
    samples = [written(plan_of([(0, 2, 0, 60, 1, 1), (2, 0, 0, 9, 2, 0)]), x)[0] for x in FORMS]
    samples += [STK_TEXT, f"Satellite-A-To-Place-B\n{STK_HEADER}{STK_ROW}{STK_STATISTICS}"]
    scraps = [*'\n\r,;"{}[]#@+-:. 0e', "", "1e308", "9" * 30, "\\", "-To-", " to ", "inf", "٣"]
    draws, read_count = random.Random(0), 0
    for _ in range(int(os.environ.get("FEDORBIT_TEST_CASES", 1500))):
        text = draws.choice(samples)
        for _ in range(draws.randint(1, 3)):
            at = draws.randrange(len(text))
            text = text[:at] + draws.choice(scraps) + text[at + draws.randrange(6) :]
        try:
            table = read(text).table
        except InputError:
            continue
        read_count += 1
        assert (table["end_s"] > table["start_s"]).all(), text
        assert not (table["rate_mbps"] <= 0).any(), text
    assert read_count > 100


# Limits


@pytest.mark.parametrize(
    ("head", "row", "ways"),
    [
        ("", "a contact +{0} +{0}1 1 2 100\n", 1),
        (f"{OURS}\n", "A,B,{0},{0}1\n", 1),
        ("satellite,station,start,end\n", "A,B,{0},{0}1\n", 2),
        ("A-To-B\nStart Time (EpSec),Stop Time (EpSec)\n", "{0},{0}1\n", 2),
    ],
)
def test_too_many_contacts_are_refused_before_any_is_read(monkeypatch, head, row, ways):
    monkeypatch.setattr(plan_file, "MAX_CONTACTS", 10)
    body = "".join(map(row.format, range(10 // ways)))
    assert len(read(head + body).table) == 10
    with pytest.raises(InputError, match="over the limit of 10 contacts"):
        read(head + row.format("1x") + body)


def test_limits_on_json_and_on_bytes(monkeypatch):
    monkeypatch.setattr(plan_file, "MAX_CONTACTS", 2)
    with pytest.raises(InputError, match="over the limit of 2 contacts"):
        read(hdtn({"endTime": "x"}, {}, {}))
    monkeypatch.setattr(plan_files, "MAX_FILE_BYTES", 10)
    with pytest.raises(InputError, match="over the limit of 10 bytes"):
        read(ION)


def test_remarks_are_bounded():
    plan = read(f"{OURS}\nA,B,0,9\n" + "A,B,5,5\n" * 500)
    assert (len(plan.remarks), plan.remarks[-1]) == (21, "plan: left out 480 more contacts")


# Writing


def test_what_ion_and_hdtn_are_given():
    plan = plan_of([(0, 2, 10, 70, 16, 1), (2, 0, 10, 70, 0.25, 1), (1, 0, 0, 5, 0.0096, 0)])
    text, remarks = written(plan, "ion")
    assert [line for line in text.splitlines() if not line.startswith("#")] == [
        "a contact +10 +70 1 3 2000000",
        "a contact +0 +5 2 1 1200",
        "a contact +10 +70 3 1 31250",
        "a range +0 +5 1 2 0",
        "a range +10 +70 1 3 1",
    ]
    assert remarks == []
    assert json.loads(written(plan, "hdtn")[0])["contacts"][1] == {
        **{"contact": 1, "source": 2, "dest": 1, "startTime": 0, "endTime": 5},
        **{"rateBitsPerSec": 9600, "owlt": 0},
    }


@pytest.mark.parametrize("form", FORMS)
def test_names_stay_text_and_idle_nodes_stay(form):
    names = ["a b ", "x\na contact +0 +9 1 2 5\r", "# = \"q\" 'r' \\", "a,b;1,5", "😀é\0" * 66]
    names += ["y" * 170 + " r 'touch x'", "\xa0}{", "ground"]
    nodes = ["sat-0-0", "sat-0-1", *(f"station:{name}" for name in names)]
    plan = plan_of([(0, at, 0, 9, 1, 0) for at in range(2, len(nodes) - 1)], nodes)
    text = written(plan, form)[0]
    assert sorted(read(text).labels.values()) == sorted(nodes)
    assert read_back(plan, form) == rows(plan)
    if form == "ion":
        assert max(map(len, text.encode().splitlines())) < 255


def test_no_cell_is_a_formula():
    plan = read(f"{OURS}\n=1+1,@x,0,9\n")
    text = written(plan, "plan")[0]
    assert [cell[0] for cell in list(csv.reader(io.StringIO(text)))[1][:2]] == ['"', '"']
    assert rows(read(text)) == rows(plan)


def random_contacts(draws, step_s, may_overlap):
    contacts = []
    for pair in [(0, 1), (1, 0), (0, 2), (2, 0)]:
        start_s = draws.randrange(8) * step_s
        for _ in range(draws.randint(1, 8)):
            end_s = start_s + draws.randint(1, 14) * step_s
            rate_mbps = draws.choice([0.0096, 0.1, 1.1, 16, 2500.7])
            contacts.append((*pair, start_s, end_s, rate_mbps, draws.randrange(3)))
            gap_s = draws.choice([0, 0, 1, 5, -3 * may_overlap]) * step_s
            start_s = max(end_s + gap_s, start_s + step_s)
    draws.shuffle(contacts)
    return contacts


@pytest.mark.parametrize("form", FORMS)
def test_what_a_format_can_hold_comes_back_exactly(form):
    for seed in range(40):
        step_s = math.pi / 7 if form == "plan" else 1
        plan = plan_of(random_contacts(random.Random(seed), step_s, form == "plan"))
        assert written(plan, form)[1] == []
        assert read_back(plan, form) == rows(plan), seed


def test_our_csv_holds_an_endless_contact_with_no_rate():
    plan = plan_of([(0, 1, -1e-7, math.inf, math.nan, 1 / 3)])
    assert read_back(plan, "plan") == rows(plan)
    with pytest.raises(InputError, match="need a rate"):
        written(plan, "ion")


@pytest.mark.parametrize("form", ["ion", "hdtn"])
def test_each_second_gets_the_rate_that_it_had_throughout(form):
    def rate_at(contacts, pair, time_s):
        return max((x[4] for x in contacts if x[:2] == pair and x[2] <= time_s < x[3]), default=0)

    for seed in range(30):
        plan = plan_of(random_contacts(random.Random(seed), 0.25, may_overlap=True))
        exact, whole = rows(plan), read_back(plan, form)
        assert not any("overlap" in x for x in read(written(plan, form)[0]).remarks)
        for pair in {row[:2] for row in exact}:
            for second in range(42):
                least = min(rate_at(exact, pair, second + part / 4) for part in range(4))
                assert rate_at(whole, pair, second) == least, (seed, pair, second)


def test_rounding_is_reported():
    plan = plan_of(
        [
            *((0, 1, -5, 10.5, 2.0000079, 0.6), (0, 1, 10.5, 20.9, 1, 0)),
            *((0, 2, 1.1, 1.9, 1, 0), (1, 2, 0, 9, 7e-6, 0), (2, 0, 0, math.inf, 1, 0)),
        ]
    )
    assert [row[2:] for row in read_back(plan, "ion")] == [
        (0, 10, 2, 1),
        (10, 20, 1, 0),
        (0, 1e8, 1, 0),
    ]
    assert written(plan, "ion")[1] == [
        "1 of 5 contacts had no end, and end at 100,000,000 s",
        "3 of 5 contacts had their times rounded to whole seconds",
        "2 of 5 contacts had their rate rounded down to whole bytes a second",
        "1 of 5 contacts had their delay rounded to the nearest second",
        "2 of 5 contacts were left out, as rounding left nothing of them",
    ]


@pytest.mark.parametrize("form", FORMS)
def test_a_plan_with_no_contact_can_be_written(form):
    text, remarks = written(plan_of([]), form)
    assert ("sat-0-1" in text, remarks) == (True, [])


# Public files


@pytest.fixture
def public():
    folder = Path(os.environ.get("FEDORBIT_TEST_DATA", "/nonexistent")) / "plans"
    if not folder.is_dir():
        pytest.skip("needs plans/ in FEDORBIT_TEST_DATA")
    return folder


@pytest.mark.parametrize("name", ["global.ionrc", "asabr_example.ion"])
def test_public_ion_plans(public, name):
    lines = [line.split() for line in (public / name).read_text().splitlines()]
    ranges = {frozenset(x[4:6]): int(x[6]) for x in lines if x[:2] == ["a", "range"]}
    expected = [
        (*x[4:6], int(x[2]), int(x[3]), int(x[6]) * 8 / 1e6, ranges.get(frozenset(x[4:6]), 0))
        for x in lines
        if x[:2] == ["a", "contact"]
    ]
    assert rows(read_plan((public / name).read_bytes(), name)) == sorted(expected)


@pytest.mark.parametrize("name", ["cgrTutorial.json", "contactPlan_RoutingTest.json"])
def test_public_hdtn_plans(public, name):
    expected = [
        (
            *(str(x["source"]), str(x["dest"]), x["startTime"], x["endTime"]),
            *(x["rateBitsPerSec"] / 1e6, x["owlt"]),
        )
        for x in json.loads((public / name).read_text())["contacts"]
    ]
    assert rows(read_plan((public / name).read_bytes(), name)) == sorted(expected)


@pytest.mark.parametrize(("pattern", "count"), [("Chain2*", 785), ("Satellite-*", 145)])
def test_public_stk_reports(public, pattern, count):
    (path,) = public.glob(pattern)
    accesses = list(csv.DictReader(io.StringIO(path.read_text())))
    times = [
        [
            datetime.strptime(x[f"{edge} Time (UTCG)"] + "Z", "%d %b %Y %H:%M:%S.%f%z")
            for edge in ("Start", "Stop")
        ]
        for x in accesses
    ]
    epoch = min(times)[0]
    expected = [
        (
            *(x.get("From Object", "Satellite4").split()[-1], "Colorado_Springs"),
            *((time - epoch).total_seconds() for time in edges),
        )
        for x, edges in zip(accesses, times, strict=True)
    ]
    plan = read_plan(path.read_bytes(), str(path))
    assert (len(accesses), plan.epoch, rows(plan)) == (count, epoch, both_ways(*expected))
    assert plan.labels == {"Colorado_Springs": "station:Colorado_Springs"}
