"""Which places get a report, what they are called, and who reads them."""

import re
from dataclasses import dataclass
from hashlib import sha256

from forecaster.core.hierarchy import Hierarchy, Node, fold
from forecaster.errors import InputError, suggestion
from forecaster.settings import Settings, Subscription


@dataclass(frozen=True)
class Place:
    """`slug` is safe as a file name, and is the same on every night."""

    node: Node
    title: str
    slug: str

    def goes_to(self, subscription: Subscription) -> bool:
        if subscription.places is None:
            return True
        return any(fold(name) in self.names for name in subscription.places)

    @property
    def names(self) -> set[str]:
        """What a subscription may call it: its own name, or that of a place above it."""
        paths = (" / ".join(self.node[: depth + 1]) for depth in range(len(self.node)))
        return {fold(name) for name in (self.title, *self.node, *paths)} | (
            set() if self.node else {"network"}
        )


def places(settings: Settings, tree: Hierarchy) -> list[Place]:
    """The network, unless it is one site, and then each site."""
    sites = [Place(site, tree.label(site), _slug(site)) for site in tree.sites]
    return [Place((), settings.name, "network"), *sites] if len(sites) > 1 else sites


def check_subscriptions(settings: Settings, tree: Hierarchy) -> None:
    known = {name for place in places(settings, tree) for name in place.names}
    for subscription in settings.mail.subscriptions:
        for name in subscription.places or ():
            if fold(name) not in known:
                raise InputError(
                    f"mail.subscriptions for {subscription.to}: {name!r} has no report."
                    f" {suggestion(fold(name), sorted(known))}"
                )


def _slug(site: Node) -> str:
    words = "-".join(re.findall(r"[a-z0-9]+", site[-1].lower()))[:40] or "site"
    return f"{words}-{sha256(fold('/'.join(site)).encode()).hexdigest()[:6]}"
