"""How the benchmark judges what it measures."""

import numpy as np
import pytest

import cpu_targets
from results import Row
from targets import GROUPS, mean_row, parse_cases
from workloads import Workload, output_error, parse_workloads


def test_workloads():
    assert len(parse_workloads([], on_gpu=True)) == 20
    assert {workload.batch for workload in parse_workloads([], on_gpu=False)} == {1}
    assert parse_workloads(["unet:3", "unet"], True) == [Workload("unet", 3), Workload("unet", 1)]
    for word in ("lenet", "unet:0", "unet:"):
        with pytest.raises(ValueError, match=word):
            parse_workloads([word], True)


def test_boxes_do_not_drown_the_scores():
    exact = np.ones((1, 10, 85), np.float32)
    exact[..., :4] = 600
    got = exact.copy()
    got[..., 4] = 1.5
    assert output_error(got, exact) == pytest.approx(0.5)
    got[0, 0, 80] = np.nan
    assert np.isnan(output_error(got, exact))


@pytest.mark.parametrize(
    ("error", "peer_ms", "ratio", "miss"),
    [
        (0.1, 3, 1.5, ""),
        (0.1, 1, 0.5, "ratio"),
        (0.3, 3, None, "error"),
        (np.nan, 3, None, "error"),
    ],
)
def test_a_time_counts_only_within_the_bound(error, peer_ms, ratio, miss):
    row = Row("any", ingot_ms=2)
    row.judge_error(error, bound=0.2)
    row.judge_speed(peer_ms, target=1)
    assert row.ratio == ratio
    assert row.failed == (miss == "error")
    assert [miss in text for text in row.misses] == ([True] if miss else [])


def test_groups_and_names_carry_their_targets():
    cases, builds = parse_cases([])
    assert (len(cases), len(builds), len(GROUPS["conv"])) == (31, 2, 10)
    assert all(case.least_rate or (case.timed_by_peer and case.least_ratio) for case in cases)
    (case,), _ = parse_cases(["resnet50:128@int8"])
    assert (str(case), case.peer, case.least_ratio) == ("resnet50:128@int8", "compiled", 2.5)
    cases, builds = parse_cases(["bits", "resnet50:8", "unet@plain", "unet@turing"])
    assert [(str(case), case.peer, case.least_ratio) for case in cases[:3]] == [
        ("resnet50:8", "compiled", 1.3),
        ("unet:1@plain", "fp32", 0.7),
        ("unet:1@turing", "cudnn", None),
    ]
    assert (len(cases), builds) == (6, [])
    for word in ("unet@volta", "convs"):
        with pytest.raises(ValueError, match=word):
            parse_cases([word])


def test_the_mean_needs_every_workload():
    rows = [Row(str(case), ratio=1 if i % 2 else 4) for i, case in enumerate(GROUPS["conv"])]
    assert (mean_row(rows).ratio, mean_row(rows).misses) == (pytest.approx(2), [])
    assert mean_row(rows[1:]) is None
    for ratio in (0.01, None):
        rows[0].ratio = ratio
        assert mean_row(rows).misses


def test_the_groups_on_the_cpu():
    cases = cpu_targets.parse_cases([])
    assert len(cases) == len(set(cases)) == 33
    cases = cpu_targets.parse_cases(["batches", "unet@bf16", "selfie@avx2"])
    targets = {str(case): (case.least_ratio, case.precision, case.isa) for case in cases}
    assert targets["unet:1"] == (1, "fp32", None) and targets["unet:10"] == (None, "fp32", None)
    assert targets["unet:1@bf16"] == (1, "bf16", None) and targets["selfie:1@avx2"] == (
        None,
        "fp32",
        "avx2",
    )
    with pytest.raises(ValueError, match="unet@mma"):
        cpu_targets.parse_cases(["unet@mma"])
