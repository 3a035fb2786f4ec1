"""Each way to install Ingot runs a model, from an empty folder outside the checkout."""

import shutil
import subprocess
import sys

import pytest

from doc_pages import commands
from support import BUILD_DIR, ROOT

pytestmark = pytest.mark.slow
SHAPES = ROOT / "examples/demo/shapes.onnx"
PROGRAM = f"""
import ingot, numpy
(output,) = ingot.load({str(SHAPES)!r})(numpy.ones((1, 1, 36, 36), "float32")).values()
print(output.shape, ingot.__file__)
"""


def run(*words, cwd):
    env = {"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": str(cwd)}
    is_installing = "pip" in map(str, words)  # it needs the settings of the package index
    result = subprocess.run(
        list(map(str, words)),
        cwd=cwd,
        env=None if is_installing else env,
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        timeout=1800,
        check=False,
    )
    assert result.returncode == 0, result.stdout
    return result.stdout


def check_programs(folder, cwd):
    assert "median" in run(
        folder / "ingot", "bench", SHAPES, "--shape=picture=1x1x36x36", "--duration=0", cwd=cwd
    )
    assert "PASSED" in run(
        folder / "ingot-trtexec",
        f"--onnx={SHAPES}",
        "--shapes=picture:1x1x36x36",
        "--duration=0",
        cwd=cwd,
    )
    assert "can be read and written" in run(folder / "ingot", "doctor", cwd=cwd)


@pytest.fixture
def checkout(tmp_path):
    """A clean one, with the changes that are not yet committed."""
    folder = tmp_path / "checkout"
    for name in run("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    return folder


def test_the_documented_ways_to_build(checkout, tmp_path):
    """Nothing is installed into the system."""
    for command in commands("checkout"):
        command = command.replace("apt install", "apt install --simulate")
        command = command.replace("make install", f"make install DESTDIR={tmp_path}/root")
        run("env", f"MAKEFLAGS=PYTHON={sys.executable}", "bash", "-c", command, cwd=checkout)
    assert (checkout / "build/demo/shapes.png").is_file()
    check_programs(tmp_path / "root/usr/local/bin", tmp_path)


@pytest.mark.parametrize("command", commands("pip"))
def test_the_python_package(checkout, tmp_path, command):
    run(sys.executable, "-m", "venv", "venv", cwd=tmp_path)
    python = tmp_path / "venv/bin/python"
    run(python, "-m", *command.replace("URL", f"file://{ROOT}").split(), cwd=checkout)
    for wheel in checkout.glob("ingot_rt-*-py3-none-linux_*.whl"):
        run(python, "-m", "pip", "install", wheel, cwd=tmp_path)
    assert run(python, "-c", PROGRAM, cwd=tmp_path).startswith(f"(1, 4, 36, 36) {tmp_path}")
    check_programs(python.parent, tmp_path)
    assert "--workers" in run(python.with_name("ingot-batch"), "--help", cwd=tmp_path)


def test_the_deb(tmp_path):
    package = run(ROOT / "scripts/package-deb.sh", BUILD_DIR, tmp_path, cwd=tmp_path).splitlines()[
        -1
    ]
    assert "libjpeg" in run("dpkg-deb", "--field", package, "Depends", cwd=tmp_path)
    run("dpkg-deb", "--extract", package, "root", cwd=tmp_path)
    check_programs(tmp_path / "root/usr/bin", tmp_path)
    for name in ("man/man1/ingot.1.gz", "bash-completion/completions/ingot", "doc/ingot/c-api.md"):
        assert (tmp_path / "root/usr/share" / name).is_file()


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    run("cmake", "--install", BUILD_DIR, "--prefix", folder / "first", cwd=folder)
    return (folder / "first").rename(folder / "moved")


def test_the_runtime_library(prefix):
    (library,) = prefix.glob("lib*/**/libingot.so.0")
    symbols = run(
        "nm", "--dynamic", "--defined-only", "--just-symbols", library, cwd=prefix
    ).split()
    assert library.stat().st_size < 10e6 and all(name.startswith("ingot_") for name in symbols)


@pytest.mark.parametrize(
    ("language", "name", "target"), [("C", "main.c", "ingot"), ("CXX", "main.cpp", "vision_static")]
)
def test_find_package(prefix, tmp_path, language, name, target):
    (tmp_path / name).write_text(f"""#include <ingot/vision.h>
#include <stdio.h>
int main(void) {{
    static float x[36 * 36], y[4 * 36 * 36];
    ingot_shape shape = {{4, {{1, 1, 36, 36}}}};
    ingot_network *network; ingot_engine *engine; ingot_context *context; ingot_error error;
    if (ingot_network_load("{SHAPES}", &network, &error) ||
        ingot_engine_build(network, NULL, &engine, &error) ||
        ingot_context_create(engine, &context, &error) ||
        ingot_context_set_shape(context, 0, &shape, &error) ||
        ingot_context_bind_input(context, 0, x, sizeof x, INGOT_MEMORY_HOST, &error) ||
        ingot_context_bind_output(context, 0, y, sizeof y, INGOT_MEMORY_HOST, &error) ||
        ingot_context_run(context, &error)) return puts(error.message);
    return y[0] == 0;
}}""")
    (tmp_path / "CMakeLists.txt").write_text(
        f"cmake_minimum_required(VERSION 3.16)\nproject(user "
        f"{language})\nfind_package(Ingot 0.1 REQUIRED)\n"
        f"add_executable(user {name})\ntarget_link_libraries(user Ingot::{target})\n"
    )
    run("cmake", "-B", "made", f"-DCMAKE_PREFIX_PATH={prefix}", cwd=tmp_path)
    run("cmake", "--build", "made", cwd=tmp_path)
    assert run("made/user", cwd=tmp_path) == ""


def test_pkg_config(prefix, tmp_path):
    (description,) = prefix.glob("lib*/**/pkgconfig/ingot.pc")
    flags = run("pkg-config", "--cflags", "--libs", description, cwd=tmp_path).split()
    run(
        "cc",
        ROOT / "examples/run_model.c",
        *flags,
        f"-Wl,-rpath,{description.parents[1]}",
        cwd=tmp_path,
    )
    assert "starts with" in run("./a.out", SHAPES, cwd=tmp_path)
