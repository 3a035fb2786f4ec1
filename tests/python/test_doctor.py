"""`ingot doctor`, and the man pages and completions that the programs write."""

import json

import pytest

import support
from support import BUILD_DIR, execute, succeeded


def test_without_a_driver_it_says_how_to_get_one(tmp_path):
    env = {"INGOT_CUDA_DRIVER": str(tmp_path / "absent.so"), "INGOT_CACHE_DIR": str(tmp_path)}
    (tmp_path / "entry").write_bytes(bytes(100))
    found = json.loads(succeeded(support.ingot("doctor", "--json", env=env)).stdout)
    assert found["cpu"]["works"] and not found["gpus"] and "driver" in found["why_no_gpu"]
    assert found["cache"] == {"folder": str(tmp_path), "files": 1, "bytes": 100}
    assert "models run on the CPU" in succeeded(support.ingot("doctor", env=env)).stdout


@pytest.mark.parametrize(
    "device", [name for name in support.DEVICE_NAMES if name != "cpu"], indirect=True
)
def test_a_card_is_tried(device, tmp_path):
    card = json.loads(succeeded(support.ingot("doctor", "--json", env=device.env)).stdout)["gpus"][
        0
    ]
    assert card["works"] and "nvrtc" in card["nvrtc_path"]
    without = {**device.env, "INGOT_NVRTC": str(tmp_path / "absent.so")}
    assert "pip install" in succeeded(support.ingot("doctor", env=without)).stdout


@pytest.mark.parametrize(
    ("program", "words", "offered"),
    [
        ("ingot", "ingot bu", "build"),
        ("ingot", "ingot bench --prof", "--profile"),
        ("ingot", "ingot build --precision b", "bf16"),
        ("ingot-trtexec", "ingot-trtexec --saveE", "--saveEngine="),
    ],
)
def test_completion(program, words, offered):
    script = succeeded(execute(BUILD_DIR / program, "--completion")).stdout
    script += (
        f'COMP_WORDS=({words}); COMP_CWORD={words.count(" ")}; _{program}; echo "${{COMPREPLY[@]}}"'
    )
    assert succeeded(execute("bash", "-c", script)).stdout.split() == [offered]


@pytest.mark.parametrize(("program", "flag"), [("ingot", "calibrate"), ("ingot-trtexec", "onnx")])
def test_the_man_page_has_the_options(program, flag):
    page = succeeded(execute(BUILD_DIR / program, "--manual")).stdout
    assert page.startswith(f".TH {program.upper()} 1") and f"\\fB\\-\\-{flag}\\fR" in page
