"""How the benchmark judges what it measures."""

import numpy as np
import pytest

from results import Row
from workloads import Workload, output_error, parse_workloads


def test_workloads():
    assert len(parse_workloads([], on_gpu=True)) == 12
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
    assert [miss in text for text in row.misses] == ([True] if miss else [])
