"""The rules of docs/architecture.md, checked on the source."""

import graphlib
import re

import pytest

from support import ROOT

LAYERS = ["gpu", "params", "kernels", "cpu", "tune", "settings", "steps", "recon", "estimate"]
LAYERS += ["io", "pipeline", "view", "cli"]


def code(path):
    """A file without its comments and its unit tests."""
    return re.sub(r"^\s*//.*", "", path.read_text("utf-8").split("#[cfg(test)]")[0], flags=re.M)


def module(path):
    parts = path.relative_to(ROOT / "src").with_suffix("").parts
    return parts[:-1] if parts[-1] in ("mod", "lib") else parts


SOURCES = {module(path): code(path) for path in (ROOT / "src").rglob("*.rs")}


def leaves(tree):
    """The paths of `a::{b, c::{d}}`."""
    while inner := re.search(r"([\w:]*)\{([^{}]*)\}", tree):
        items = [inner[1] + item.strip() for item in inner[2].split(",") if item.strip()]
        tree = tree.replace(inner[0], ",".join(items))
    return [leaf.strip() for leaf in tree.split(",")]


def uses(owner, exported):
    """The name and the whole path of each of the crate's items that a module takes or passes on."""
    for public, tree in re.findall(r"^(pub\S*(?: \S+\))? )?use ([^;]+);", SOURCES[owner], re.M):
        for leaf in leaves(tree) if bool(public) == exported else ():
            first, *rest = leaf.split(" as ")[0].split("::")
            starts = {"crate": (), "super": owner[:-1], "self": owner}
            if first in starts or (*owner, first) in SOURCES:
                yield re.split(r"\W", leaf)[-1], (*starts.get(first, (*owner, first)), *rest)


def home(path):
    """The module that defines an item."""
    if path in SOURCES or path[-1] == "self":
        return path if path in SOURCES else path[:-1]
    if path[:-1] not in SOURCES:
        return home(path[:-1])
    passed_on = dict(uses(path[:-1], True)).get(path[-1])
    return home(passed_on) if passed_on else path[:-1]


IMPORTS = {owner: {home(path) for _, path in uses(owner, False)} - {owner} for owner in SOURCES}


def test_no_files_import_each_other():
    assert ("gpu", "device") in IMPORTS["kernels", "plan"]
    graphlib.TopologicalSorter(IMPORTS).prepare()


def test_each_module_uses_only_those_above_it():
    def layer(name):
        return LAYERS.index(name[0]) if name and name[0] in LAYERS else -1

    pairs = [(user, used) for user, imports in IMPORTS.items() for used in imports]
    assert [(user, used) for user, used in pairs if layer(used) > layer(user)] == []


def test_only_checks_use_the_twins():
    users = [name for name, text in SOURCES.items() if "backray_reference" in text]
    assert users
    checks = [name for name in users if name[-1] in ("check", "demo") or "bench" in name]
    assert users == checks


@pytest.mark.parametrize(
    "pattern", [r'"[^"\n]*(?<![\w-])--(?!angles \{start)[a-z{]', r"log::(warn|info)!"]
)
def test_only_the_command_names_flags_or_speaks_past_the_monitor(pattern):
    assert {name[:1] for name, text in SOURCES.items() if re.search(pattern, text)} <= {("cli",)}
