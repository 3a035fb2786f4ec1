import struct

import numpy as np
import pytest
from PIL import Image

import darknet_models as darknet
from darknet_models import SMALL_CFG
from support import REAL_DEVICE_NAMES, Device, assert_fails, relative_error
from vision_support import put, results

INPUT = np.random.default_rng(1).random((2, 3, 32, 48), np.float32)

# From Darknet itself: the class, its percent, and the left, top, width and height.
REFERENCE = {
    "dog.jpg": [
        ("car", 88, 454, 78, 230, 102),
        ("dog", 65, 122, 222, 244, 295),
        ("cat", 55, 112, 213, 258, 304),
        ("bicycle", 55, 245, 187, 342, 233),
        ("car", 44, 690, 116, 39, 38),
        ("car", 37, 452, 78, 151, 86),
        ("person", 33, 63, 73, 48, 46),
        ("bicycle", 29, 80, 176, 368, 316),
    ],
    "person.jpg": [
        ("person", 99, 182, 86, 89, 298),
        ("dog", 83, 72, 259, 141, 96),
        ("sheep", 79, 420, 141, 162, 179),
        ("cow", 30, 427, 147, 184, 180),
        ("sheep", 29, 78, 264, 125, 87),
    ],
}


@pytest.fixture(params=REAL_DEVICE_NAMES)
def real_device(request, tmp_path):
    return Device(request.param, tmp_path)


def write_model(folder, text=SMALL_CFG, x=INPUT):
    """The .cfg's path, and the rows for x."""
    weights, rows = darknet.run_seeded(text, x)
    (folder / "net.weights").write_bytes(weights)
    (folder / "net.cfg").write_text(text)
    return folder / "net.cfg", rows


def assert_rows(got, want, tolerance=1e-5):
    for fields in (slice(0, 2), slice(2, 4), slice(4, None)):
        assert relative_error(got[..., fields], want[..., fields]) < tolerance


def test_every_kind_of_layer(cpu, tmp_path):
    cfg, want = write_model(tmp_path)
    assert_rows(*cpu.run(cfg, [INPUT]), want)


@pytest.mark.slow
def test_every_kind_of_layer_on_each_device(device, tmp_path):
    cfg, want = write_model(tmp_path)
    assert_rows(*device.run(cfg, [INPUT], "--precision", "fp32"), want)


@pytest.mark.parametrize("name", ["relu", "tanh", "elu"])
def test_other_activations(cpu, tmp_path, name):
    cfg, want = write_model(tmp_path, SMALL_CFG.replace("mish", name))
    assert_rows(*cpu.run(cfg, [INPUT]), want)


@pytest.mark.parametrize("name", ["net.weights", "net_best.weights"])
def test_the_cfg_is_found_beside_weights_with_the_old_header(cpu, tmp_path, name):
    _, want = write_model(tmp_path)
    floats = (tmp_path / "net.weights").read_bytes()[20:]
    (tmp_path / name).write_bytes(struct.pack("<4i", 0, 1, 0, 7) + floats)
    assert_rows(*cpu.run(tmp_path / name, [INPUT]), want)


@pytest.mark.parametrize(
    "saved",
    [
        SMALL_CFG.replace("\n", "\r\n").encode("utf-8-sig"),
        SMALL_CFG.replace("\n", "\r").rstrip().encode(),
        SMALL_CFG.replace("\n", "\r\n").encode("utf-16"),
        SMALL_CFG.encode("utf-16-be"),
        SMALL_CFG.replace("\n", " # 注释\n").encode("gbk"),
        SMALL_CFG.replace("=", "\t=\u00a0").replace("\n", " \n; note\n  ").encode() + b"\x1a",
        SMALL_CFG.replace("filters=16", "filters=16 (2 x 8)\nfilters=255\nxnor=0").encode(),
    ],
    ids=["windows", "mac", "utf-16", "big-endian", "gbk", "spaces", "duplicates"],
)
def test_a_cfg_reads_the_same_however_it_is_saved(cpu, tmp_path, saved):
    cfg, want = write_model(tmp_path)
    cfg.write_bytes(saved)
    assert_rows(*cpu.run(cfg, [INPUT]), want)


def check_detections(device, tmp_path, text, power, letter_box=False):
    pixels = np.random.default_rng(2).integers(0, 256, (61, 110, 3), np.uint8)
    x, place = darknet.prepare(pixels, 48, 32, letter_box)
    cfg, rows = write_model(tmp_path, text, x)
    want = darknet.detections(rows[0], np.array(place), power, 0.3, 0.2)
    picture = put(tmp_path / "a.png", Image.fromarray(pixels))
    flags = ["--score", "0.3", "--iou", "0.2", "--precision", "fp32", "--max-detections", "999"]
    (line,) = results(device, "detect", device.build(cfg, *flags[4:6]), picture, *flags)
    got = line["detections"]
    assert len(got) == len(want) > 20
    assert len({tuple(box) for _, _, box in want}) < len(want), "no box has two labels"
    found = np.array([[100 * x["class"], 100 * x["score"], *x["box"]] for x in got])
    for score, kind, box in want:
        wanted = [100 * kind, 100 * score, *box.clip(0, 1) * (110, 61, 110, 61)]
        assert np.abs(found - wanted).max(1).min() < 0.1


def test_detect_follows_darknets_rules(device, tmp_path):
    text = SMALL_CFG.replace("batch=64", "letter_box=1")
    check_detections(device, tmp_path, text, 0.8, letter_box=True)


@pytest.mark.parametrize(("kind", "power"), [("default", 0), ("greedynms", 0.6)])
def test_the_last_head_chooses_the_overlap(cpu, tmp_path, kind, power):
    check_detections(cpu, tmp_path, SMALL_CFG.replace("diounms", kind), power)


def test_yolo_fastest_finds_what_darknet_finds(real_device, data):
    photos = [data / "photos" / name for name in REFERENCE]
    model, names = data / "darknet/yolo-fastest-1.1.cfg", data / "names/coco.names"
    lines = results(real_device, "detect", model, *photos, "--names", names)
    for line, wanted in zip(lines, REFERENCE.values(), strict=True):
        assert len(line["detections"]) == len(wanted)
        for label, *numbers in wanted:
            found = np.array([[x["score"] * 100, *x["box"]] for x in line["detections"]])
            found[:, 3:] -= found[:, 1:3]
            alike = [x["label"] == label for x in line["detections"]]
            assert np.abs(found[alike] - numbers).max(1).min() <= 3


@pytest.mark.slow
@pytest.mark.parametrize("name", ["yolov3", "yolov3-tiny", "yolov4", "yolov4-tiny", "yolov7-tiny"])
def test_published_networks_with_seeded_weights(real_device, tmp_path, data, name):
    text = (data / "darknet" / f"{name}.cfg").read_text()
    net = darknet.sections_of(text)[0]
    x = np.random.default_rng(3).random((1, 3, net.whole("height"), net.whole("width")), np.float32)
    cfg, want = write_model(tmp_path, text, x)
    assert_rows(*real_device.run(cfg, [x], "--precision", "fp32"), want, 1e-4)
    (tmp_path / "net.weights").unlink()


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("dilation=2", "antialiasing=1", ["antialiasing=1", "change the results"]),
        ("dilation=2", "share_index=0", ["share_index=0"]),
        ("from=2", "weights_type=per_channel\nfrom=2", ["weights_type"]),
        ("scale=0.5", "stride=-2", ["stride=-2"]),
        ("activation=mish", "activation=gelu", ["gelu", "mish"]),
        ("nms_kind=diounms", "nms_kind=cornersnms", ["cornersnms"]),
        ("[avgpool]", "[reorg]", ["[reorg]", "upsample"]),
        ("size=5", "size 5", ["size5", "key=value"]),
        ("size=5", "size=five", ["size=five"]),
        ("size=5", "size=0", ["size=0"]),
        ("scale_x_y = 1.2", "scale_x_y=1,2", ["scale_x_y=1,2", "one number"]),
        ("groups=4", "groups=3", ["groups=3", "8 channels"]),
        ("layers = 10", "layers=13", ["layer 13"]),
        ("layers = 10", "layers=-1", ["[yolo]"]),
        ("layers = 10", "layers=10,0", ["12x8", "24x16"]),
        ("mask = 2,1", "mask=3,1", ["anchor 3"]),
        ("anchors = 7,5", "anchors=7", ["anchor 0"]),
        ("classes=3\nnum", "classes=80\nnum", ["filters=170", "16"]),
        ("width=48", "width=1e9", ["width"]),
    ],
)
def test_a_bad_cfg_is_refused_by_line(cpu, tmp_path, old, new, words):
    cfg, _ = write_model(tmp_path)
    cfg.write_text(SMALL_CFG.replace(old, new), newline="\r\n")
    line = SMALL_CFG[: SMALL_CFG.index(old)].count("\n") + 1
    result = cpu.ingot("inspect", tmp_path / "net.weights")
    assert_fails(result, "net.cfg", f"line {line}:", *words)


def test_weights_must_fit_the_cfg(cpu, tmp_path):
    cfg, _ = write_model(tmp_path)
    path = tmp_path / "net.weights"
    whole = path.read_bytes()
    for contents, words in [
        (whole[:100], ["has 100 bytes", f"needs {len(whole)}", "within", "line 9"]),
        (whole + bytes(4), [f"needs {len(whole)}", "left after"]),
        (b"<html>Not found</html>", ["does not start"]),
        (b"", []),
    ]:
        path.write_bytes(contents)
        assert_fails(cpu.ingot("inspect", cfg), "net.weights", *words)
    path.unlink()
    assert_fails(cpu.ingot("inspect", cfg), "two files", "net.weights")
    cfg.unlink()
    path.write_bytes(whole)
    assert_fails(cpu.ingot("inspect", path), "two files", "net.cfg")
