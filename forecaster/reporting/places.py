"""Which places get a report, what they are called, and how their reports look."""

import base64
import re
from collections import Counter
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from forecaster.core.hierarchy import Hierarchy, Node, fold
from forecaster.errors import InputError, suggestion
from forecaster.reporting.letters import OPERATIONS, plain_name
from forecaster.settings import Settings
from forecaster.settings.delivery import Look
from forecaster.templating import check_templates

NETWORK = "network"
MAX_LOGO_BYTES = 500_000
_LOGO_TYPES = {".png": "png", ".jpg": "jpeg", ".jpeg": "jpeg", ".svg": "svg+xml"}


@dataclass(frozen=True)
class Place:
    """`slug` is safe as a file name, and is the same on every night.

    `names` are what the settings may call it. `templates` override ours, the first foremost.
    """

    node: Node
    title: str
    slug: str
    names: list[str]
    logo: Path | None
    templates: tuple[Path, ...]

    def logo_uri(self) -> str | None:
        if self.logo is None:
            return None
        content = base64.b64encode(self.logo.read_bytes()).decode()
        return f"data:image/{_LOGO_TYPES[self.logo.suffix.lower()]};base64,{content}"


def places(settings: Settings, tree: Hierarchy) -> list[Place]:
    """From the top down. A network of one site has that site's report alone."""
    nodes = tree.nodes[: tree.site_rows.stop]
    names = _names(nodes, len(tree.levels))
    if len(tree.sites) == 1:
        names = {tree.sites[0]: [name for own in names.values() for name in own]}
    return [
        _place(settings, node, tree.label(node) if node else settings.name, _slug(node), own)
        for node, own in names.items()
    ]


def operations(settings: Settings) -> Place:
    return _place(settings, (), f"{settings.name}: operations", OPERATIONS, [OPERATIONS])


def check_places(settings: Settings, tree: Hierarchy) -> None:
    found = [*places(settings, tree), operations(settings)]
    known = sorted({name for place in found for name in place.names})
    wanted: list[tuple[str, tuple[str, ...] | None]] = [
        (f"mail.subscriptions for {s.to}", s.places) for s in settings.mail.subscriptions
    ]
    for where, given in (*wanted, ("reports.places", tuple(settings.reports.places))):
        for name in given or ():
            if plain_name(name) not in known:
                hint = suggestion(plain_name(name), known)
                raise InputError(f"{where}: {name!r} does not name one report. {hint}")
    for folder in {folder for place in found for folder in place.templates}:
        check_templates(folder)
    for logo in {place.logo for place in found if place.logo}:
        if logo.suffix.lower() not in _LOGO_TYPES or not logo.is_file():
            raise InputError(f"reports: the logo {logo} is not a PNG, JPEG or SVG file.")
        if logo.stat().st_size > MAX_LOGO_BYTES:
            raise InputError(f"reports: the logo {logo} is over 500 kB. Use a smaller picture.")


def _names(nodes: tuple[Node, ...], site_depth: int) -> dict[Node, list[str]]:
    """A name shared by a site and a region is the site's; by two sites, neither's."""
    owners: dict[str, Node | None] = {NETWORK: ()}
    for depth in range(1, site_depth + 1):
        level = [node for node in nodes if len(node) == depth]
        uses = Counter(plain_name(node[-1]) for node in level)
        for node in level:
            name = plain_name(node[-1])
            for spelling in (name, f"{name}/")[: 1 + (depth < site_depth)]:
                owners[spelling] = node if uses[name] == 1 else None
            owners[plain_name("/".join(node)) + "/" * (depth < site_depth)] = node
    owners.pop(OPERATIONS, None)
    own: dict[Node | None, list[str]] = {node: [] for node in (*nodes, None)}
    for name, owner in owners.items():
        own[owner].append(name)
    return {
        node: own[node]
        + [
            f"{name}*"
            for depth in range(1, len(node) + 1)
            for name in own[node[:depth]]
            if name.endswith("/")
        ]
        for node in nodes
    }


def _place(settings: Settings, node: Node, title: str, slug: str, names: list[str]) -> Place:
    reports = settings.reports
    # A place's own look comes before that of "its region/*".
    given = sorted(reports.places.items(), key=lambda item: item[0].endswith("*"))
    looks = [look for name, look in given if plain_name(name) in names]
    looks.append(Look.model_construct(title=title, logo=reports.logo, templates=reports.templates))
    return Place(
        node,
        next(look.title for look in looks if look.title is not None),
        slug,
        names,
        next((look.logo for look in looks if look.logo), None),
        tuple(look.templates for look in looks if look.templates),
    )


def _slug(node: Node) -> str:
    if not node:
        return NETWORK
    words = "-".join(re.findall(r"[a-z0-9]+", node[-1].lower()))[:40] or "place"
    return f"{words}-{sha256(repr([fold(name) for name in node]).encode()).hexdigest()[:6]}"
