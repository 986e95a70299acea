"""Sharing a station's antennas among the satellites in view."""

from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from typing import NamedTuple


class Claim(NamedTuple):
    """A satellite in view, within one round."""

    start_s: float
    end_s: float
    craft: int
    plane: int


class Antennas:
    """One station's. It never looks ahead, so a run stays a prefix of any longer one."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._served_s: defaultdict[int, float] = defaultdict(float)

    def share(self, claims: Sequence[Claim]) -> list[Claim]:
        """The parts of a round's claims that get an antenna. Give it the rounds in order.

        A free antenna goes to a plane that holds the fewest here, then to the one served least so
        far, then to the satellite that stays longest in this round, which keeps it for that long.
        """
        granted: list[Claim] = []
        holding: list[Claim] = []
        waiting: list[Claim] = []
        coming = deque(sorted(claims))
        for now_s in sorted({edge_s for claim in claims for edge_s in claim[:2]}):
            while coming and coming[0].start_s <= now_s:
                waiting.append(coming.popleft())
            holding = [claim for claim in holding if claim.end_s > now_s]
            waiting = [claim for claim in waiting if claim.end_s > now_s]
            held = Counter(claim.plane for claim in holding)
            while waiting and len(holding) < self._count:
                chosen = min(
                    waiting,
                    key=lambda c: (held[c.plane], self._served_s[c.plane], -c.end_s, c.craft),
                )
                waiting.remove(chosen)
                held[chosen.plane] += 1
                self._served_s[chosen.plane] += chosen.end_s - now_s
                holding.append(chosen)
                granted.append(chosen._replace(start_s=now_s))
        return granted
