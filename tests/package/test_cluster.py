"""ingot-batch and ingot-serve on a local Ray, and ingot-mlperf under LoadGen."""

import contextlib
import http.client
import json
import os
import signal
import socket
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import support
import vision_support as models
from coco_support import coco_pictures

pytestmark = pytest.mark.slow


@contextlib.contextmanager
def started(module, folder, *words):
    """The program, with its log in folder/log. Whatever it leaves running is killed."""
    pytest.importorskip("mlperf_loadgen" if module == "mlperf" else "ray")
    env = {
        **os.environ,
        "PYTHONPATH": str(support.ROOT / "python"),
        "INGOT_BUILD_DIR": str(support.BUILD_DIR),
    }
    command = [
        sys.executable,
        "-c",
        f"from ingot.{module} import main; main()",
        *map(str, words),
        "--device",
        "cpu",
    ]
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(command, env=env, stdout=log, stderr=log, start_new_session=True)
    try:
        yield process
    finally:
        process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(60)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        print((folder / "log").read_text()[-3000:])


def wait_for(find, process):
    for _ in range(1800):
        if found := find():
            return found
        assert process.poll() is None
        time.sleep(0.1)
    raise TimeoutError


def busy_workers(process):
    """Those of the process's own session."""
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            title = (folder / "cmdline").read_bytes()
            if (
                title.startswith(b"ray::Map")
                and b"(Worker)" in title
                and os.getsid(int(folder.name)) == process.pid
            ):
                found.append(int(folder.name))
    return found


def test_the_batch_job_outlives_a_worker(cpu, data, tmp_path):
    model, pictures = data / "yolo/yolov5n_fp16.onnx", coco_pictures(data)
    (broken := tmp_path / "broken.jpg").write_text("no picture")
    sources = [*pictures, broken, *pictures]
    with started(
        "cluster.batch", tmp_path, "detect", model, *sources, "--workers", 2, "-o", tmp_path / "out"
    ) as job:
        wait_for(lambda: any(path.stat().st_size for path in tmp_path.glob(".ingot-*/lines")), job)
        os.kill(wait_for(lambda: busy_workers(job), job)[0], signal.SIGKILL)
        assert job.wait(600) == 1
    assert "broken.jpg': it is not a JPEG" in (tmp_path / "log").read_text()
    got = [json.loads(line) for line in (tmp_path / "out").read_text().splitlines()]
    assert models.same_result(got, models.results(cpu, "detect", model, *pictures) * 2)


def request(port, body, method="POST", route="/detect"):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=120)) as link:
        link.request(method, route, body)
        answer = link.getresponse()
        return answer.status, answer.read()


@contextlib.contextmanager
def service(folder, model, *flags):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    with started("cluster.serve", folder, "detect", model, "--port", port, *flags) as process:
        wait_for(lambda: "listening on" in (folder / "log").read_text(), process)
        yield port


def test_the_service(cpu, tmp_path):
    model = models.detector(tmp_path, batch="batch")
    scenes = [{name: (i, j)} for name in models.NAMES for i in range(2) for j in range(2)]
    paths = [
        models.put(tmp_path / f"{i}.png", models.scene(**cells)) for i, cells in enumerate(scenes)
    ]
    wanted, bodies = (
        models.results(cpu, "detect", model, *paths),
        [path.read_bytes() for path in paths],
    )
    bodies.append(bodies[0][:60])
    with (
        service(tmp_path, model, "--replicas", 2, "--max-bytes", 50000) as port,
        ThreadPoolExecutor(16) as clients,
    ):
        answers = list(clients.map(lambda i: request(port, bodies[i % len(bodies)]), range(2200)))
        assert request(port, bytes(60000))[0] == request(port, iter([bytes(30000)] * 2))[0] == 413
        assert (
            request(port, None, "GET")[0] == 405 and request(port, b"", route="/classify")[0] == 404
        )
        assert request(port, None, "GET", "/health") == (200, b'{"replicas":2}')
        listeners = [
            line.split()[1]
            for line in Path("/proc/net/tcp").read_text().splitlines()
            if line.split()[3] == "0A"
        ]
        assert [address for address in listeners if address.endswith(f":{port:04X}")] == [
            f"0100007F:{port:04X}"
        ]
    batches = Counter()
    for i, (status, text) in enumerate(answers):
        found, which = json.loads(text), i % len(bodies)
        if which == len(wanted):
            assert status == 400 and "picture" in found["error"]
        else:
            batches[found.pop("batch")] += 1
            assert status == 200 and models.same_result(found, wanted[which])
    assert batches.total() > 2000 and max(batches) > 1


def test_overload_is_refused_without_a_wait(data, tmp_path):
    body = (data / "photos/dog.jpg").read_bytes()
    with (
        service(tmp_path, data / "yolo/yolov5n_fp16.onnx", "--max-queue", 8) as port,
        ThreadPoolExecutor(64) as clients,
    ):
        request(port, body)
        ends = sorted(
            clients.map(lambda _: (request(port, body)[0], time.monotonic())[::-1], range(64))
        )
        assert request(port, body)[0] == 200
    assert {status for _, status in ends} == {200, 503} and ends[-1][1] == 200


SSD = ["detect", "ssd/aiy_ssd_mobilenet_person_cat_dog.pb", "photos"]
SQUEEZENET = [
    "classify",
    "classify/squeezenet_fp16.onnx",
    "imagenet50",
    "--bgr",
    "--scale=1",
    "--mean=104,117,123",
]


def under_loadgen(data, folder, words, *flags):
    task, model, pictures, *rest = words
    with started(
        "mlperf",
        folder,
        task,
        data / model,
        data / pictures,
        *rest,
        "-o",
        folder,
        "--threads=1",
        *flags,
    ) as run:
        assert run.wait(600) == 0
    return (folder / "log").read_text()


@pytest.mark.parametrize("scenario", ["SingleStream", "Offline", "Server"])
@pytest.mark.parametrize("words", [SQUEEZENET, SSD], ids=["classify", "ssd"])
def test_loadgen_finds_the_run_valid(data, tmp_path, words, scenario):
    log = under_loadgen(
        data, tmp_path, words, "--scenario", scenario, "--duration=2", "--latency=5000"
    )
    assert f"Scenario : {scenario}" in log and "Result is : VALID" in log and "not official" in log


@pytest.mark.parametrize("scenario", ["SingleStream", "Offline", "Server"])
def test_loadgen_scores_a_classifier(data, tmp_path, scenario):
    flags = ["--scenario", scenario, "--mode=accuracy", "--labels", data / "imagenet50/labels.txt"]
    assert "32 of 50" in under_loadgen(data, tmp_path, SQUEEZENET, *flags)


def test_loadgen_logs_the_boxes(cpu, data, tmp_path):
    under_loadgen(data, tmp_path, SSD, "--mode=accuracy")
    entries = json.loads((tmp_path / "mlperf_log_accuracy.json").read_text())
    lines = models.results(cpu, "detect", data / SSD[1], data / SSD[2])
    assert len(entries) == len(lines) and any(line["detections"] for line in lines)
    for entry in entries:
        line = lines[entry["qsl_idx"]]
        rows = np.frombuffer(bytes.fromhex(entry["data"]), np.float32).reshape(-1, 7)
        boxes = rows[:, [2, 1, 4, 3]] * ([line["width"], line["height"]] * 2)
        assert rows[:, 6].tolist() == [found["class"] for found in line["detections"]]
        assert np.allclose(
            boxes.ravel(), [x for found in line["detections"] for x in found["box"]], atol=1
        )
