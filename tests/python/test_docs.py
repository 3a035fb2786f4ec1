"""Runs the commands and examples of the README and the manual, on stand-ins for their files."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys

import numpy as np
import pytest
from onnx import helper, numpy_helper

import cli_models as models
import support
import vision_support
import weights_support
import workloads
from doc_pages import PAGES, blocks, commands, name_of
from support import BUILD_DIR, DEVICE_NAMES, ROOT

FROM_THE_CHECKOUT = "Makefile", "pyproject.toml", "bench", "examples", "include", "scripts", "tests"
PROGRAMS = {
    "ingot-batch": "cluster.batch",
    "ingot-serve": "cluster.serve",
    "ingot-mlperf": "mlperf",
}


def pages_with(language):
    return pytest.mark.parametrize(
        "page",
        [page for page in PAGES if blocks(page, language)],
        ids=name_of,
    )


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_what_a_page_names_exists(page):
    text, headers = (
        page.read_text(),
        "".join(path.read_text() for path in ROOT.glob("include/ingot/*")),
    )
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        path = page.parent / target if target else page
        assert path.exists(), target
        titles = re.findall(r"^#+ (.*)", path.read_text(), re.M) if anchor else []
        assert not anchor or anchor in [
            re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles
        ], anchor
    for name in set(re.findall(r"\bingot_\w+[a-z]\b", text)) - {"ingot_harness", "ingot_static"}:
        assert name in headers, name
    for script in re.findall(r"(?<![\w/])(?:bench|scripts|tests/python)/\w+\.(?:py|sh)", text):
        assert (ROOT / script).exists(), script


def classifier(folder, source):
    rng = np.random.default_rng(0)
    arrays = {
        "w": rng.standard_normal((8, 3, 3, 3)),
        "fc.weight": rng.standard_normal((8, 1000)),
        "fc.bias": rng.standard_normal(1000),
    }
    nodes = [
        helper.make_node("Conv", [source, "w"], ["sums"], strides=[2, 2]),
        helper.make_node("GlobalAveragePool", ["sums"], ["/avgpool/out"]),
        helper.make_node("Flatten", ["/avgpool/out"], ["flat"]),
        helper.make_node("Gemm", ["flat", "fc.weight", "fc.bias"], ["y"]),
    ]
    shape = ("batch", 3, 224, 224) if source == "input" else ("batch", 3, "height", "width")
    weights = [numpy_helper.from_array(np.float32(values), name) for name, values in arrays.items()]
    return models.save(
        folder,
        nodes,
        [models.tensor(source, shape)],
        [models.tensor("y", ("batch", 1000))],
        weights,
    )


def stage_pictures(folder, data):
    for name in ("photos", "other-photos", "images", "val2017"):
        (folder / name).mkdir()
        shutil.copy(data / "photos/dog.jpg", folder / name)
    links = {
        "yolov5n.onnx": "yolo/yolov5n_fp16.onnx",
        "coco.names": "names/coco.names",
        "portrait.onnx": "segment/prisma_unet_portrait.onnx",
        "squeezenet.onnx": "classify/squeezenet_fp16.onnx",
        "me.jpg": "photos/person.jpg",
        "car.jpg": "photos/dog.jpg",
        "yolov4.cfg": "darknet/yolo-fastest-1.1.cfg",
        "yolov4.weights": "darknet/yolo-fastest-1.1.weights",
        "frozen_inference_graph.pb": "ssd/tfod_ssd_voc_undertrained.pb",
    }
    for name, target in links.items():
        (folder / name).symlink_to(data / target)
    (folder / "list.txt").write_text("me.jpg\n")
    vision_support.write_video(folder / "clip.mp4", [vision_support.scene()] * 2)
    vision_support.write_nifti(folder / "t1.nii.gz", np.float32(np.indices((8, 8, 8)).sum(0)))
    vision_support.volume_segmenter(folder).rename(folder / "meshnet.onnx")


def stage_weights(folder):
    torch = pytest.importorskip("torch")
    yolo = weights_support.tiny_yolo_weights(weights_support.yolo_modules())
    (folder / "yolov5s.wts").write_text(weights_support.wts_text(yolo))
    (folder / "WTS").symlink_to("yolov5s.wts")
    (folder / "IMAGE").symlink_to("me.jpg")
    (folder / "DIRECTORY").symlink_to("photos")
    (folder / "unet.wts").write_text(weights_support.wts_text(weights_support.unet_weights()))
    for name in ("yolov5s.pt", "MODEL.pth"):
        torch.save(torch.nn.Linear(2, 2).state_dict(), folder / name)


@pytest.fixture
def desk(page, data, tmp_path):
    """A folder like a checkout's, and a function that runs a program there."""
    for name, target in {
        "build": BUILD_DIR,
        "build-asan": BUILD_DIR,
        ".venv": sys.prefix,
        **{name: ROOT / name for name in FROM_THE_CHECKOUT},
    }.items():
        (tmp_path / name).symlink_to(target)
    stage_pictures(tmp_path, data)
    classifier(tmp_path, "input").rename(tmp_path / "classifier.onnx")
    classifier(tmp_path, "images")
    models.npy(tmp_path, models.random(1, 3, 640, 640), "input.npy")
    if page.name == "weights.md":
        stage_weights(tmp_path)
    if page.name == "plugins.md":
        nodes = [helper.make_node("Slopes", ["x"], ["y"], domain="example")]
        models.save(tmp_path, nodes, [models.tensor("x", (2, 5))], [models.tensor("y", (2, 4))])
        models.npy(tmp_path, models.random(2, 5))
    (tmp_path / "bin").mkdir()
    for name, module in PROGRAMS.items():
        (tmp_path / "bin" / name).write_text(
            f"#!{sys.executable}\nfrom ingot.{module} import main\nif __name__ == "
            f"'__main__': main()\n"
        )
        (tmp_path / "bin" / name).chmod(0o755)
    folders = BUILD_DIR, tmp_path / "bin", os.path.dirname(sys.executable), os.environ["PATH"]
    env = {
        **os.environ,
        "PATH": ":".join(map(str, folders)),
        "PYTHONPATH": str(ROOT / "python"),
        "INGOT_BUILD_DIR": str(BUILD_DIR),
        "MAKEFLAGS": f"--no-print-directory PYTHON={sys.executable} PREBUILT=1",
    }

    def run(*words, until=None, may_miss=False):
        with subprocess.Popen(
            words,
            cwd=tmp_path,
            env=env,
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        ) as process:
            printed = ""
            for line in process.stdout:
                printed += line
                if until and until in line:
                    process.send_signal(signal.SIGTERM)
        missed = workloads.MISSED_STATUS  # speed is not for a test to judge
        only_missed = process.returncode == missed or printed.endswith(f"] Error {missed}\n")
        assert process.returncode == 0 or (may_miss and only_missed), f"{words}\n{printed}"
        return printed

    return run


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if commands("plain", [page])], ids=name_of)
def test_commands(page, desk):
    if page.name == "serving.md":
        pytest.importorskip("ray")
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = str(spare.getsockname()[1])
    for command in commands("plain", [page]):
        desk("bash", "-c", command.replace("8000", port), until="listening on")


def stage_small_zoo(folder):
    """One strided convolution stands in for each network."""
    folder.mkdir()
    for name in (*workloads.ITEM_SHAPES, *workloads.TRAINED):
        _, channels, *sides = workloads.Workload(name, 1).shape
        weights = numpy_helper.from_array(models.random(8, channels, *[1] * len(sides)), "w")
        layer = helper.make_node("Conv", ["input", "w"], ["y"], strides=[16] * len(sides))
        x = models.tensor("input", ("batch", channels, *sides))
        y = models.tensor("y", ("batch", 8, *(-(-side // 16) for side in sides)))
        models.save(folder, [layer], [x], [y], [weights]).rename(folder / f"{name}.onnx")


@pytest.mark.slow
@pytest.mark.parametrize("command", commands("benchmark"))
@pytest.mark.parametrize("page", [ROOT / "bench/README.md"], ids=name_of)
def test_benchmarks(command, desk, tmp_path):
    if "cuda" in DEVICE_NAMES:
        pytest.skip("they would take the card, whose peers need the real networks")
    stage_small_zoo(tmp_path / "zoo")
    settings = f"INGOT_ZOO_DIR={tmp_path}/zoo", "INGOT_BENCH_SECONDS=0"
    printed = desk("env", *settings, "bash", "-c", command, may_miss=True)
    assert re.search(r"\d\.\d", printed)


@pytest.mark.slow
@pytest.mark.parametrize("command", commands("card"))
@pytest.mark.parametrize("page", [ROOT / "bench/README.md"], ids=name_of)
def test_commands_for_a_card(command, desk, tmp_path):
    if "cuda" not in DEVICE_NAMES:
        pytest.skip("it needs a card")
    for name in ("resnet50", "yolov5l"):
        (tmp_path / f"{name}.onnx").symlink_to(workloads.exported_model(name))
    printed = desk("bash", "-c", command, may_miss=True)
    print(command, printed, sep="\n")
    assert re.search(r"\d\.\d|\d passed", printed)


@pytest.mark.parametrize("command", commands("suite"))
def test_commands_that_start_tests(command):
    """They would start this one too, so they only list their work."""
    if command == ".ci/run":
        command = f"bash -n {command}"
    env = {"MAKEFLAGS": "n", "PYTEST_ADDOPTS": "--collect-only -p no:cacheprovider"}
    command = command.replace("pytest", f"{sys.executable} -m pytest")
    support.succeeded(support.execute("bash", "-c", f"cd {ROOT} && {command}", env=env))


@pytest.mark.slow
@pages_with("python")
def test_python_examples(page, desk, tmp_path):
    code = "\n".join(blocks(page, "python"))
    if page.name == "tensorflow.md":
        pytest.importorskip("tensorflow")
        code = (
            f"model = lambda x: 2 * x\n{code}\nimport os\nassert os.system('ingot inspect "
            f"model.pb') == 0"
        )
    if page.name == "testing.md":
        code = f"""import pathlib, sys
sys.path.append({str(ROOT / "tests/python")!r})
import numpy, support, cli_models
{code}
model, x = cli_models.identity(pathlib.Path(), (3,)), numpy.float32([0, 1, 2])
test_relu(support.Device("cpu", pathlib.Path()))"""
    (tmp_path / "example.py").write_text(code)
    desk(sys.executable, "example.py")


C_PROGRAM = r"""
#include <ingot/vision.h>
#include <stdio.h>
#define report(text) (puts(text) >= 0)
#define draw(box) (void)(box)
static float floats[3 * 224 * 224], bias[1000], y[4 * 3 * 224 * 224];
static unsigned char pixels[1080 * 1920 * 3];
static ingot_shape input_shape = {4, {1, 3, 224, 224}};
static ingot_status read_sample(void *user, size_t i, ingot_host_tensor *x, ingot_error *error)
{
    for (int k = 0; k < 3 * 224 * 224; k++) floats[k] = k % 7 + i;
    *x = (ingot_host_tensor){INGOT_FLOAT32, input_shape, floats};
    return INGOT_OK;
}
int main(void)
{
    ingot_error error = {0};
    ingot_network *network; ingot_options *options; ingot_engine *engine, *refitted;
    ingot_weights *weights; ingot_context *context; ingot_shape output_shape;
    ingot_calibration *calibration; ingot_verification *verification;
    void *x = floats, *user = NULL;
    size_t x_bytes = sizeof floats, y_bytes = sizeof y, count = 2;
    ingot_options_create(&options, &error);
    ingot_network_load("classifier.onnx", &network, &error);
    BEFORE
    {
        EXAMPLE
        if (*error.message || ingot_network_status(network, &error)) return report(error.message);
    }
}
"""
BUILD = "ingot_engine_build(network, NULL, &engine, &error);"
# What an example that has these words takes for granted.
C_SETTINGS = {
    "ingot_add_weight": 'x = ingot_network_find_tensor(network, "input");',
    "TASK_DETECT": 'ingot_network_load("yolov5n.onnx", &network, &error);' + BUILD,
    "read_output": """ingot_tensor *in = ingot_network_find_tensor(network, "input"), *found;
        ingot_add_operator(network, "NonZero", 17, &in, 1, NULL, 0, &found, 1);
        ingot_network_clear_outputs(network); ingot_network_add_output(network, "found", found);"""
    + BUILD
    + """ingot_context_create(engine, &context, &error);
        ingot_context_set_shape(context, 0, &input_shape, &error);
        ingot_context_bind_input(context, 0, x, x_bytes, INGOT_MEMORY_HOST, &error);""",
}


@pytest.mark.slow
@pages_with("c")
def test_c_examples(page, desk, tmp_path):
    (tmp_path / "model.wts").write_text(
        weights_support.wts_text({"conv1.weight": models.random(64 * 3 * 7 * 7)})
    )
    for example in blocks(page, "c"):
        before = next((code for words, code in C_SETTINGS.items() if words in example), BUILD)
        example = example.replace("ingot_error error;", "")
        (tmp_path / "example.c").write_text(
            C_PROGRAM.replace("BEFORE", before).replace("EXAMPLE", example)
        )
        desk(
            "cc",
            "example.c",
            "-Iinclude",
            "-Lbuild",
            "-lingot-vision",
            "-lingot",
            f"-Wl,-rpath,{BUILD_DIR}",
            "-Werror=implicit-function-declaration",
            "-Werror=incompatible-pointer-types",
        )
        desk("./a.out")
