"""The README and the manual, their examples, and their commands by the test that runs them."""

import re

from support import ROOT

PAGES = [ROOT / "README.md", ROOT / "bench/README.md", *sorted(ROOT.glob("docs/*.md"))]
# In running text, a bare `ingot detect` or `pytest` only names a command.
INLINE_COMMAND = re.compile(
    r"(\w+=\S* )*((make|pip|apt|cmake|pytest|python3?|build/\S+|ingot(-\w+)? \S+) \S"
    r"|ingot doctor|scripts/|\.ci/run)"
)
# A command is of the first kind that it matches.
KINDS = {
    "suite": r"make (test|lint|fuzz)|\.ci/run|^pytest -s",
    "card": r"\bcuda\b",
    "benchmark": r"make bench|bench/",
    "pip": r"^pip ",
    "checkout": r"^(make|apt|cmake|scripts/setup)\b",
    "plain": "",
}


def name_of(page):
    return str(page.relative_to(ROOT))


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.S | re.M)


def kind_of(command):
    return next(kind for kind, pattern in KINDS.items() if re.search(pattern, command))


def commands(kind, pages=PAGES):
    """In the order of reading, and each once."""
    found = []
    for page in pages:
        pattern = r"^```(\w*)\n(.*?)^```|`([^`]+)`"
        for language, block, inline in re.findall(pattern, page.read_text(), re.S | re.M):
            if language == "sh":
                lines = block.replace("\\\n", "").splitlines()
                found += [re.sub(r"(^|\s+)# .*", "", line) for line in lines]
            elif INLINE_COMMAND.match(inline):
                found.append(inline)
    return [command for command in dict.fromkeys(found) if command and kind_of(command) == kind]
