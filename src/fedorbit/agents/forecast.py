"""What a node knows of the network: the plan up to its horizon, less what faults now cut."""

from collections.abc import Collection

from fedorbit.errors import RunError, suggest
from fedorbit.names import LINKS, REAL_LINKS
from fedorbit.network.plan import Contact
from fedorbit.network.router import Router


class Forecast:
    def __init__(self, router: Router, now_s: float) -> None:
        self._router, self._now_s = router, now_s
        self.horizon_s = now_s + router.forecast_s
        """The last instant that it covers."""

    def contacts(
        self, src: str, dst: str | None = None, until_s: float | None = None
    ) -> list[Contact]:
        """Those from `src` that are open now or open by `until_s`, in order of start."""
        router = self._router
        until_s = self.horizon_s if until_s is None else min(until_s, self.horizon_s)
        router.plan.check_node(src)
        router.plan.check_node(dst or src)
        found = (
            contact
            for link in router.plan.links_from(src).values()
            if dst in (None, link.dst)
            for contact in router.contacts(link, self._now_s, until_s)
        )
        return sorted(found, key=lambda contact: contact.start_s)

    def arrival_s(
        self,
        src: str,
        dst: str,
        size_bytes: int = 0,
        ready_s: float | None = None,
        links: Collection[str] = REAL_LINKS,
    ) -> float | None:
        """When bytes that are ready at `ready_s` could have arrived, if nothing else were sent."""
        self._router.plan.check_node(src)
        self._router.plan.check_node(dst)
        from_s = max(self._now_s, ready_s or 0.0)
        return self._router.arrival_s(src, dst, self._now_s, size_bytes, kinds_of(links), from_s)


def kinds_of(links: Collection[str]) -> list[str]:
    kinds = [links] if isinstance(links, str) else list(links)
    if unknown := set(kinds) - set(LINKS):
        raise RunError(f"{min(unknown)!r} is no kind of link; {suggest(min(unknown), LINKS)}")
    return kinds
