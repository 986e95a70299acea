"""A latitude or a longitude as people write it: `-34.73`, `34.73 S` or `34°43′48″S`."""

import re

from fedorbit.errors import InputError
from fedorbit.scenario.text_files import NUMBER, plain_number

_SIDES = {"lat_deg": ("north", "south"), "lon_deg": ("east", "west")}
_SIDE = r"north|south|east|west|[nsew]"
_PART = r"\d+(?:\.\d+)?"
_MARK = re.compile(r""" ?(['′’"″”]+|min|sec)$""")
# After an `m` for minutes, an `s` stands for seconds, and not for south.
_COORDINATE = re.compile(
    rf"(?P<before>{_SIDE})? ?(?P<degrees>{NUMBER})"
    rf"(?:(?: ?(?:[°º˚:-]|deg|d) ?| )(?P<minutes>{_PART})"
    rf"(?:(?: ?(?:['′’:-]|(?P<lettered>min|m)) ?| )(?P<seconds>{_PART})"
    r"""(?: ?(?:["″”]|['′’]{2}|sec)|(?(lettered) ?s))?| ?(?:['′’]|min|m))?| ?(?:[°º˚]|deg|d))?"""
    rf" ?(?P<after>{_SIDE})?"
)


def coordinate_deg(
    key: str, text: str, minutes: str = "", seconds: str = "", side: str = ""
) -> float:
    """`minutes`, `seconds` and `side` are what other columns add to the text."""
    shown = " ".join(filter(None, (text, minutes, seconds, side)))
    parts = _COORDINATE.fullmatch(" ".join(plain_number(text).lower().split()))
    # Four digits are degrees and minutes run together, as in 0030N.
    if not parts or re.match(r"[-+]?\d{4}", parts["degrees"]):
        example = "34.73, 34.73 N or 34°43'48\"N".replace("N", _SIDES[key][0][0].upper())
        raise InputError(f"{key}: cannot read {shown!r:.60}; write it as {example}")
    if parts["minutes"] and (minutes or seconds):
        raise InputError(f"{key}: {shown!r:.60} gives its minutes twice; keep one")
    sixtieths = [parts["minutes"] or minutes or "0", parts["seconds"] or seconds or "0"]
    sixtieths = [_MARK.sub("", plain_number(each)) for each in sixtieths]
    if not all(re.fullmatch(_PART, each) and float(each) <= 60 for each in sixtieths):
        raise InputError(f"{key}: in {shown!r:.60}, minutes and seconds should be from 0 to 60")
    degrees, arcminutes, arcseconds = abs(float(parts["degrees"])), *map(float, sixtieths)
    if (degrees % 1 and (arcminutes or arcseconds)) or (arcminutes % 1 and arcseconds):
        raise InputError(f"{key}: in {shown!r:.60}, only the last part may have a fraction")
    sides = [each for each in (parts["before"], parts["after"], side.lower()) if each]
    signs = {_sign(key, each) for each in sides}
    if parts["degrees"][0] in "+-":
        signs.add(_sign(key, parts["degrees"][0]))
    if len(signs) > 1:
        raise InputError(f"{key}: {shown!r:.60} names both hemispheres; keep one sign or letter")
    return min(signs, default=1) * (degrees + arcminutes / 60 + arcseconds / 3600)


def _sign(key: str, side: str) -> int:
    positive, negative = _SIDES[key]
    if side in (positive, positive[0], "+"):
        return 1
    if side in (negative, negative[0], "-"):
        return -1
    raise InputError(
        f"{key}: {side.upper()!r:.60} is neither {positive} nor {negative}; check the columns"
    )
