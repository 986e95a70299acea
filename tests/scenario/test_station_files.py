import json
import re

import pytest

from fedorbit.errors import InputError
from fedorbit.scenario.loading import load_scenario

INLINE = [
    {"name": "Tromsø", "lat_deg": 69.5, "lon_deg": 19, "alt_m": 100, "min_elevation_deg": 0},
    {"name": "Punta Arenas", "lat_deg": -53, "lon_deg": -70.75, "antennas": 2},
]
CSV = (
    "name,lat_deg,lon_deg,alt_m,min_elevation_deg,antennas\n"
    "Tromsø,69.5,19,100,0,\nPunta Arenas,-53,-70.75,,,2\n"
)


def point(coordinates, **properties):
    geometry = {"type": "Point", "coordinates": coordinates}
    return {"type": "Feature", "geometry": geometry, "properties": properties}


@pytest.fixture
def load_stations(tmp_path):
    def load_stations(content, **overrides):
        (tmp_path / "sites").write_bytes(
            content if isinstance(content, bytes) else content.encode()
        )
        (tmp_path / "mine.yaml").write_text("ground: {stations: sites}")
        return load_scenario(tmp_path / "mine.yaml", overrides)

    return load_stations


@pytest.mark.parametrize(
    "content",
    [
        CSV,
        CSV.replace("\n", "\r\n").encode("utf-8-sig"),
        CSV.replace("\n", "\r"),
        CSV.replace(",", ";").replace(".", ",").replace("-", "−"),
        CSV.replace(",", "\t"),
        CSV.replace(",", " , "),
        "Our sites,,,\n\n" + CSV.replace("\n", "\n,,,,,\n"),
        "Antennas,Site,Longitude (deg),LATITUDE,elevation_m,Min Elevation Angle (deg),owner\n"
        ',Tromsø,19,69.5,100,0,"Kongsberg, Norway"\n2,Punta Arenas,-70.75,-53\n',
        json.dumps(
            {
                "type": "FeatureCollection",
                "features": [
                    point([19, 69.5, 100], name="Tromsø", minElevationDeg=0, bands=["S"]),
                    point([-70.75, -53], Name="Punta Arenas", id=7, antennas=2, mask=None),
                ],
            }
        ),
    ],
)
def test_a_station_file_gives_what_the_inline_list_does(content, load_stations):
    assert (
        load_stations(content).ground == load_scenario("demo", {"ground.stations": INLINE}).ground
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            CSV.replace("69.5", "96.5"),
            "line 2 (Tromsø): lat_deg: should be less than or equal to 90",
        ),
        (CSV.replace("-53", "n/a"), "line 3 (Punta Arenas): lat_deg: cannot read 'n/a'"),
        (CSV.replace("-53", ""), "line 3 (Punta Arenas): lat_deg: is missing"),
        (CSV + "Tromsø,69.5,19,100,0,\n", "line 4 (Tromsø): this repeats line 2"),
        (CSV.replace("69.5", "69,5"), "line 2: has 7 cells under 6"),
        (CSV.replace(",100,", ',"1,032",'), "1,032 is ambiguous"),
        (CSV.replace("alt_m", "elevation"), "elevation is unclear; call it alt_m if"),
        (CSV.replace("alt_m", "alt_miles"), "alt_miles is unclear"),
        (CSV.replace("alt_m", "latitude"), "lat_deg and latitude both give lat_deg"),
        (CSV.replace("antennas", "antenas"), "did you mean antennas?"),
        (CSV.partition("\n")[2], "no header with a latitude and a longitude"),
        (CSV.partition("\n")[0], "holds no stations"),
        (CSV + "Total,16.5,-51.75\n", "line 4 (Total): this looks like a summary row"),
        (CSV.encode("cp1252"), "line 2: not UTF-8 text"),
        ("lat,lon\n" + "1,1\n" * 1001, "over the limit of 1,000 stations"),
        (json.dumps(point([35, 139])), "feature 1 (station-0): lat_deg: should be less"),
        (json.dumps(point([35])), "feature 1: should be a GeoJSON feature"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_a_bad_station_file_names_its_cause(content, message, load_stations):
    with pytest.raises(InputError, match=re.escape(message)):
        load_stations(content)


def test_overrides_reach_into_a_station_file(load_stations):
    stations = load_stations(CSV, **{"ground.stations.1.antennas": 5}).ground.stations
    assert [station.antennas for station in stations] == [None, 5]


def values(scenario, *keys):
    return [tuple(getattr(each, key) for key in keys) for each in scenario.ground.stations]


# 35°24′09″ is 35 + 0.4 + 0.0025, and 116°53′24″ is 116 + 53.4 / 60.
@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("lat,lon", "35.4025 S,116.89 W"),
        ("lat,lon", "S35.4025°,west 116.89"),
        ("lat,lon", "-35.4025 S,-116.89°"),
        ("lat,lon", "35°24'09\"S,116°53'24\"W"),
        ("lat,lon", "35° 24′ 9″ S,116º 53' 24'' w"),
        ("lat,lon", "35 24 9 S,-116:53:24"),
        ("lat,lon", "35-24-09S,116d53m24sW"),
        ("lat,lon", "35d24m09s S,-116d53m24s"),
        ("lat;lon", "35°24,15' S;116°53,4' W"),
        (
            "lat_deg,lat_min,lat_sec,lat_dir,lon_deg,lon_min,lon_sec,lon_dir",
            "35,24,9,S,116,53,24,W",
        ),
        ("latd,latm,lats,latNS,longd,longm,longs,longEW", "35,24,9,S,116,53,24,W"),
        ("Lat Degrees,Lat Minutes,Lon Degrees,Lon Minutes", "-35,24.15',-116,53.4 min"),
        ("Latitude,N/S,Longitude,E/W", "35.4025,South,116.89,w"),
        ("lon_hemisphere,lat_hemisphere,lat,lon", "W,S,35.4025,116.89"),
        ("Latitude (°S),Longitude (°W)", "35.4025,116.89"),
        ("Latitude (°N),Longitude (°E)", "-35.4025,-116.89"),
        ("lat_rad,lon_rad", "-0.617890188438,-2.040115362656"),
        ("station_lat,station_lng,band,lat_dms", "-35.4025,-116.89,W,35 24 9 S"),
    ],
)
def test_every_way_to_write_a_position(header, row, load_stations):
    (position,) = values(load_stations(f"{header}\n{row}\n"), "lat_deg", "lon_deg")
    assert position == pytest.approx((-35.4025, -116.89), abs=1e-9)


def test_the_sign_of_zero_degrees_reaches_the_minutes(load_stations):
    scenario = load_stations("lat,lon,lon_min\n-0°30',-0,15\n")
    assert values(scenario, "lat_deg", "lon_deg") == [(-0.5, -0.25)]


@pytest.mark.parametrize(
    ("label", "cell", "key", "value"),
    [
        *[
            (label, "25", "min_elevation_deg", 25)
            for label in ("min_horizon", "min_el", "MINEL", "el_min", "horizon", "Cutoff angle")
        ],
        ("Elevation mask", "25°", "min_elevation_deg", 25),
        ("alt_km", "1.524", "alt_m", 1524),
        ("Elevation (ft)", "5000", "alt_m", 1524),
        ("Height above sea level (m)", '"1,524.0"', "alt_m", 1524),
        ("altitude", "5 000 ft", "alt_m", 1524),
        ("No. of antennas", "3", "antennas", 3),
        ("dishes", "3.0", "antennas", 3),
    ],
)
def test_other_labels_and_units(label, cell, key, value, load_stations):
    scenario = load_stations(f"lat,lon,{label}\n1,2,{cell}\n")
    assert values(scenario, key) == [(pytest.approx(value),)]


ROOF = {"name": "Roof", "altitude": 80, "min_horizon": 25, "lat": 48.1, "lng": 11.6}
SATNOGS_EXTRAS = {
    "id": 6,
    "horizon_hard_limit": False,
    "min_culmination": 10,
    "antenna": [{"band": "UHF"}, {"band": "VHF"}],
    "status": "Online",
}


@pytest.mark.parametrize(
    "tree",
    [
        [ROOF | SATNOGS_EXTRAS],
        ROOF,
        {"count": 1, "results": [ROOF]},
        {"Roof": {key: value for key, value in ROOF.items() if key != "name"}},
        [{"name": "Roof", "mask": 25, "location": {"lat": "48.1 N", "lon": 11.6, "alt": 80}}],
        point([11.6, 48.1, 0], **ROOF),
    ],
)
def test_stations_as_json(tree, load_stations):
    keys = ("name", "lat_deg", "lon_deg", "alt_m", "min_elevation_deg", "antennas")
    assert values(load_stations(json.dumps(tree)), *keys) == [("Roof", 48.1, 11.6, 80, 25, None)]


def test_stations_of_one_name_are_told_apart(load_stations):
    text = "id,name,lat,lon\n7,A,1,1\n9,A,2,2\n,B,3,3\n,B,4,4\n5,C,5,5\n"
    names = ["A (7)", "A (9)", "B (1)", "B (2)", "C"]
    assert values(load_stations(text), "name", "lat_deg") == list(
        zip(names, range(1, 6), strict=True)
    )


def test_an_unclear_column_that_is_empty_changes_nothing(load_stations):
    assert values(load_stations("lat,lon,gt_elevation_deg\n1,2,\n"), "alt_m") == [(0,)]


def test_the_header_that_a_bare_list_is_told_to_add_makes_it_load(load_stations):
    text = "0,North,35.5,139.5,10\n1,South,-23.5,-46.5,20\n"
    with pytest.raises(InputError, match="add a first line") as refusal:
        load_stations(text)
    header = re.search(r"such as (\S+)\.", str(refusal.value))[1]
    found = values(load_stations(f"{header}\n{text}"), "name", "lat_deg", "lon_deg", "alt_m")
    assert found == [("North", 35.5, 139.5, 10), ("South", -23.5, -46.5, 20)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("lat,lon\n-35 N,1", "names both hemispheres"),
        ("lat,lat_dir,lon\n35 N,S,1", "names both hemispheres"),
        ("lat,lon\n86 W,35 N", "'W' is neither north nor south"),
        ("lat,lon\n35 74 0,1", "from 0 to 60"),
        ("lat,lat_min,lon\n35.5,30,1", "only the last part may have a fraction"),
        ("lat,lat_min,lon\n35 30,30,1", "gives its minutes twice"),
        ("lat,lon\n0030N,1", "cannot read '0030N'"),
        ("lat,lon\n35.5 or so,1", "cannot read '35.5 or so'"),
        ("lat,lon_west\n1,-86", "negative in a column that counts south or west"),
        ("lat,,lon,\n35,24,116,53", "the column after lat_deg holds '24'"),
        ("lat,a,lon,b\n35,S,116,W", "the column after lat_deg holds 'S'"),
        ("lat,min,lon,min\n35,24,116,53", "min is unclear"),
        ("lat,lon,hemisphere\n35,116,S", "hemisphere is unclear"),
        ("lat,lon,max_el\n1,2,80", "max_el is unclear"),
        ("lat,lon,alt,units\n1,2,80,ft", "units is unclear"),
        ("lat,lon,alt_m\n1,2,80 ft", "use one unit"),
        ("lat,lon,mask,mask\n1,2,5,10", "both give min_elevation_deg"),
        ("lat;lon;alt\n1,5;2;1.032", "1.032 is ambiguous"),
        ("lat,lon,enabled\n1,2,false", "every station is used"),
        ("name,lat,lon\nA,1,2\n#B,3,4", "line 3: may be a comment or a station"),
        ("A,1,2\nname,lat,lon\nB,3,4", "line 1: this looks like data"),
        ('{"lat": 1, "lon": 2, "lat": 3}', "cannot read '1 and 3'"),
        (json.dumps(ROOF | {"min_horizon": [[0, 5], [90, 20]]}), "should be one number"),
        (json.dumps(ROOF | {"limits": {"min_el": 5}}), "limits_min_el is unclear"),
        (json.dumps({"mask": 5, "stations": [ROOF]}), "move min_elevation_deg into each"),
        (json.dumps([ROOF, {"name": "B"}]), "entry 2: should be a GeoJSON feature, or have"),
        (json.dumps(point([48.1, 11.6], **ROOF)), "both give lon_deg, and differ"),
    ],
)
def test_what_could_change_the_passes_is_never_passed_over(content, message, load_stations):
    with pytest.raises(InputError, match=re.escape(message)):
        load_stations(content)
