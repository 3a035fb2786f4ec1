"""What fuzzing once found, and its seeds, end in a result or a clear error."""

import pytest

import fuzz_seeds
import support

FINDINGS = support.ROOT / "tests/fuzz/findings"
MOST_MEMORY = "max_allocation_size_mb=256"  # as in scripts/fuzz.sh


def replay(target, files):
    program, env = support.BUILD_DIR / "tests/fuzz/ingot_replay", {"ASAN_OPTIONS": MOST_MEMORY}
    result = support.succeeded(support.execute(program, target, *files, env=env))
    assert str(files[-1]) in result.stderr


def test_stored_engines_and_findings():
    replay("engine-file", sorted(fuzz_seeds.STORED.glob("*.engine")))
    for folder in FINDINGS.glob("*"):
        replay(folder.name, sorted(folder.iterdir()))


@pytest.mark.slow
def test_seeds(tmp_path):
    fuzz_seeds.write(tmp_path)
    for folder in tmp_path.iterdir():
        replay(folder.name, sorted(folder.iterdir()))
