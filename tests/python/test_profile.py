"""What `inspect` and `bench --profile` advise, and the profile's trace and page."""

import json
import os
import shutil
from html.parser import HTMLParser

import onnx
import pytest

import cli_models
import support
from onnx_support import Model

QUICK = "--duration", "0"


def unet(folder, stride, first_name="stem"):
    """Its resizes take the skips' sizes, which hides a wrong stride."""
    m = Model()

    def conv(x, inputs, outputs, **named):
        return m.op("Relu", m.op("Conv", x, m.values(outputs, inputs, 3, 3), pads=[1] * 4, **named))

    x, skips = conv(m.input([1, 1, 24, 24]), 1, 2, name=first_name), []
    for level, width in enumerate((2, 4)):
        skips.append((x, width))
        pooled = m.op("MaxPool", x, kernel_shape=[2, 2], strides=[stride] * 2, name=f"pool{level}")
        x = conv(pooled, width, 2 * width)
    for skip, width in reversed(skips):
        grown = m.op("Resize", conv(x, 2 * width, width), None, None, m.op("Shape", skip))
        x = m.op("Add", grown, skip)
    m.out("Sigmoid", x)
    onnx.save(m.proto(), folder / "unet.onnx")
    return folder / "unet.onnx"


def advice_of(report):
    return {entry["topic"]: entry["text"] for entry in report["advice"]}


def test_pools_that_lack_a_stride_are_explained(device, tmp_path):
    engine = tmp_path / "unet.engine"
    built = support.succeeded(device.ingot("build", unet(tmp_path, 1), "-o", engine, "--strip"))
    assert "warning: node 'pool0' (MaxPool) pools 2x2 with a stride of 1" in built.stderr
    for words in (["inspect"], ["bench", *QUICK, "--profile"]):
        text = support.succeeded(device.ingot(*words, engine)).stdout.partition("\nadvice ")[2]
        for phrase in ("'pool0'", "[1, 2, 24, 24] becomes [1, 2, 23, 23]", "2 such", "stride of 2"):
            assert phrase in text
    resolution = advice_of(cli_models.report(device, "inspect", engine))["resolution"]
    assert "100% of the arithmetic is in 5 convolutions of up to 8 channels" in resolution
    assert "24x24" in resolution


def test_a_sound_model_gets_no_caution(cpu, tmp_path):
    result = support.succeeded(cpu.ingot("inspect", unet(tmp_path, 2), "--json"))
    assert "warning" not in result.stderr
    assert "model" not in advice_of(json.loads(result.stdout))


def test_the_cpu_is_explained(cpu, tmp_path):
    model, env = cli_models.conv_relu(tmp_path), {"INGOT_CUDA_DRIVER": "absent-driver.so"}
    assert "--device" in advice_of(cli_models.report(cpu, "inspect", model))["cpu"]
    result = support.succeeded(support.ingot("inspect", model, "--json", env=env))
    assert "absent-driver.so" in advice_of(json.loads(result.stdout))["cpu"]


@pytest.mark.parametrize("device", sorted({*support.DEVICE_NAMES} - {"cpu"}), indirect=True)
def test_a_gpus_limits_precision_and_shapes(device, tmp_path):
    engine = device.build(cli_models.conv_relu(tmp_path), "--precision", "fp32")
    report = cli_models.report(device, "bench", engine, *QUICK, "--profile")
    advice = advice_of(report)
    assert "'x' has no fixed shape" in advice["shapes"] and "cpu" not in advice
    assert ("precision" in advice) != ("plain_cores" in advice)
    assert ("copies" in advice) == (report["copy_ms"] > report["median_ms"] / 2)
    for layer in report["layers"]:
        assert 0 < layer["share_of_peak"] < 1
        if device.name == "standin":  # 4 x 128 cores and 64 bits of memory, at 1 GHz
            shares = layer["flops_per_second"] / 1024e9, layer["bytes_per_second"] / 16e9
            assert layer["share_of_peak"] == pytest.approx(max(shares))


def test_sources_follow_the_skips(cpu, tmp_path):
    layers = cli_models.report(cpu, "inspect", unet(tmp_path, 2))["layers"]
    stem = next(i for i, layer in enumerate(layers) if layer["kind"] == "conv")
    readers = [layer for layer in layers if stem in layer["sources"]]
    assert "pool0" in readers[0]["nodes"] and readers[1:] == [layers[-1]]
    assert layers[0]["sources"] == []


def test_the_trace_lays_the_layers_end_to_end(cpu, tmp_path):
    trace = tmp_path / "trace.json"
    layers = cli_models.report(cpu, "bench", unet(tmp_path, 2), *QUICK, "--trace", trace)["layers"]
    events, start = json.loads(trace.read_text())["traceEvents"], 0
    for event, layer in zip(events, layers, strict=True):
        assert (event["ph"], event["name"], event["args"]) == ("X", layer["nodes"], layer)
        assert [event["ts"], event["dur"]] == pytest.approx([start, 1000 * layer["ms"]])
        start += event["dur"]


@pytest.mark.parametrize("flag", ["--trace", "--html"])
def test_a_bad_path_is_refused_before_the_work(cpu, tmp_path, flag):
    model = unet(tmp_path, 2)
    support.assert_fails(cpu.ingot("bench", model, flag, model), flag, "overwrite the model")
    support.assert_fails(cpu.ingot("bench", model, flag, tmp_path / "no/a"), "cannot write")
    assert list(tmp_path.iterdir()) == [model]


class Elements(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(page)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)

    def handle_data(self, data):
        self.texts.append((self.tags[-1:], data))


MARKUP = "</script><!--<script><img src=x>&amp;é"


def write_page(cpu, folder):
    words = unet(folder, 1, MARKUP), *QUICK, "--html", folder / "page.html"
    return folder / "page.html", cli_models.report(cpu, "bench", *words)


def test_the_page_holds_the_report_as_data(cpu, tmp_path):
    page, report = write_page(cpu, tmp_path)
    elements = Elements(page.read_text())
    data = next(text for tags, text in elements.texts if tags == ["script"])
    assert json.loads(data) == report and "img" not in elements.tags
    assert "http" not in page.read_text().replace("http-equiv", "")


@pytest.mark.slow
def test_the_page_in_a_browser(cpu, tmp_path):
    browser = shutil.which("chromium") or shutil.which("google-chrome")
    if not browser:
        pytest.skip("Chromium is not installed")
    page, report = write_page(cpu, tmp_path)
    flags = [
        "--headless",
        "--disable-background-networking",
        f"--user-data-dir={tmp_path / 'user'}",
    ]
    flags += ["--no-sandbox"] * (os.geteuid() == 0)  # its sandbox refuses root
    shown = support.succeeded(support.execute(browser, *flags, "--dump-dom", page.as_uri()))
    elements, layers = Elements(shown.stdout), report["layers"]
    assert elements.tags.count("circle") == elements.tags.count("a") == len(layers)
    assert elements.tags.count("path") == sum(len(layer["sources"]) for layer in layers)
    assert any(tags == ["td"] and MARKUP in text for tags, text in elements.texts)
    assert any(tags == ["li"] and "stride of 2" in text for tags, text in elements.texts)
    assert "img" not in elements.tags
