import re
import subprocess

import pytest

import cli_models as models
from support import INGOT, ROOT, assert_fails, ingot, succeeded

COMMANDS = ["build", "run", "bench", "inspect", "verify"]


def test_version():
    assert re.fullmatch(r"ingot \d+\.\d+\.\d+\n", succeeded(ingot("--version")).stdout)


def test_overview_is_help_when_asked_for_and_an_error_otherwise():
    asked, bare = succeeded(ingot("--help")), ingot()
    assert all(f"ingot {command} " in asked.stdout for command in COMMANDS)
    assert (bare.returncode, bare.stdout, bare.stderr) == (2, "", asked.stdout)


@pytest.mark.parametrize("command", COMMANDS)
def test_each_option_of_the_help_is_documented(command):
    text = succeeded(ingot(command, "--help")).stdout
    assert text.startswith(f"Usage: ingot {command} MODEL")
    assert text == ingot(command, "-h").stdout
    flags = re.findall(r"^  (-\S+)", text, re.MULTILINE)
    page = "".join((ROOT / f"docs/{name}.md").read_text() for name in ("command-line", "int8"))
    assert "--device" in flags
    assert [flag for flag in flags if f"`{flag}" not in page] == []


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("compile m", "unknown command 'compile'"),
        ("run", "no MODEL"),
        ("build m", "-o ENGINE"),
        ("build m -o", "-o needs a value"),
        ("build m -o --json", "-o needs a value"),
        ("build m extra -o e", "unexpected argument 'extra'"),
        ("run m --fast=1", "unknown option '--fast'"),
        ("run m --profile", "unknown option '--profile'"),
        ("run m --json=yes", "--json takes no value"),
        ("run m --device tpu", "tpu"),
        ("run m --threads two", "'two'"),
        ("run m --cuda-tier volta", "use best, mma, turing or plain"),
        ("run m --threads -1", "'-1'"),
        ("run m --threads 99999999999", "99999999999"),
        ("run m --precision fp64", "fp32|tf32|fp16|bf16"),
        ("run m --io-type tf32", "'tf32'"),
        ("run m --input x.npy", "NAME=FILE"),
        ("run m --shape 1x3", "NAME=1x3x224x224"),
        ("run m --shape x=", "NAME=1x3x224x224"),
        ("run m --shape x=1x", "'x=1x'"),
        ("run m --shape x=1,3", "'x=1,3'"),
        ("run m --shape x=-2", "'x=-2'"),
        ("run m --shape x=99999999999999999999", "--shape takes"),
        ("run m --shape x=1x1x1x1x1x1x1x1x1", "--shape takes"),
        ("run m --shape x=1 --shape x=2", "twice"),
        ("bench m --duration nan", "seconds"),
        ("bench m --duration -1", "seconds"),
    ],
)
def test_wrong_usage(words, cause):
    result = ingot(*words.split())
    assert_fails(result, cause, status=2)
    assert (result.stdout, result.stderr.count("\n")) == ("", 1)


def test_words_after_two_dashes_are_files():
    assert_fails(ingot("inspect", "--", "--json"), "--json", "No such file")


def test_quiet_and_verbose(tmp_path):
    model = models.conv_relu(tmp_path)
    quiet, usual, verbose = (
        succeeded(ingot("inspect", model, "--device=cpu", *flags)).stderr
        for flags in (["--quiet"], [], ["--verbose"])
    )
    assert quiet == ""
    assert usual and "debug: " not in usual
    assert "ingot: debug: " in verbose


def test_output_that_is_lost_is_a_failure():
    with open("/dev/full", "w") as full:
        result = subprocess.run([INGOT, "--help"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert_fails(result, "standard output")
