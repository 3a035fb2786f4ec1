"""The order of the folders in docs/architecture.md, and the size of files."""

import re

import support

SOURCE = support.ROOT / "src"
LONGEST_FILE = 600
ARCHITECTURE = (support.ROOT / "docs/architecture.md").read_text()
ORDER = re.findall(r"^\| `src/(\w+)/`", ARCHITECTURE, re.M)
PEERS = {"import", "passes", "backend"}
# These use the public headers in place of the library's insides.
OUTSIDE = {"vision": set(), "media": {"base"}, "cli": {"base", "media"}}


def sources(folder):
    return [path for path in folder.rglob("*") if path.suffix in (".c", ".h", ".cu", ".cuh", ".py")]


def allowed_in(folder):
    above = set(ORDER[: ORDER.index(folder)]) - (PEERS if folder in PEERS else set())
    return OUTSIDE.get(folder, above) | {folder}


def test_the_manual_lists_every_folder():
    assert sorted(ORDER) == sorted(path.name for path in SOURCE.iterdir() if path.is_dir())


def test_a_folder_uses_only_those_above_it():
    wrong = [
        f"{path.relative_to(SOURCE)} includes {header}"
        for folder in ORDER
        for path in sources(SOURCE / folder)
        for header in re.findall(r'^#include "(.+)"', path.read_text(), re.M)
        if (SOURCE / header).exists()
        and not (SOURCE / folder / header).exists()
        and header.partition("/")[0] not in allowed_in(folder)
    ]
    assert not wrong


def test_no_file_is_too_long():
    files = [path for name in ("src", "python") for path in sources(support.ROOT / name)]
    assert not [path for path in files if path.read_text().count("\n") > LONGEST_FILE]
