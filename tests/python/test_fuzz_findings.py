"""What fuzzing once found, and its seeds, end in a result or a clear error."""

import pytest

import fuzz_seeds
import support

FINDINGS = support.ROOT / "tests/fuzz/findings"


def replay(folder):
    program, files = support.BUILD_DIR / "tests/fuzz/ingot_replay", sorted(folder.iterdir())
    env = {"ASAN_OPTIONS": "max_allocation_size_mb=256"}
    result = support.succeeded(support.execute(program, folder.name, *files, env=env))
    assert str(files[-1]) in result.stderr


@pytest.mark.parametrize("folder", sorted(FINDINGS.iterdir()), ids=lambda folder: folder.name)
def test_findings(folder):
    replay(folder)


@pytest.mark.slow
def test_seeds(tmp_path):
    fuzz_seeds.write(tmp_path)
    for folder in tmp_path.iterdir():
        replay(folder)
