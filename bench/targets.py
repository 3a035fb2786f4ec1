"""What a GPU comparison measures, in groups, and the ratio that each case must reach."""

from dataclasses import dataclass, field

from results import Row, mean_of
from workloads import Workload, parse_workloads

TIERS = ("best", "mma", "turing", "plain")
LEAST_MEAN_RATIO = 1.6  # over the group "conv"
MOST_COLD_BUILD_SECONDS, MOST_WARM_BUILD_SECONDS, MOST_LOAD_SECONDS = 30, 3, 0.5


@dataclass(frozen=True)
class Case:
    workload: Workload
    tier: str = "best"
    timed_by_peer: bool = field(default=True, compare=False)
    least_ratio: float | None = field(default=None, compare=False)

    def __str__(self) -> str:
        return str(self.workload) + ("" if self.tier == "best" else f"@{self.tier}")

    @property
    def precision(self) -> str:
        return "fp32" if self.tier == "plain" else "fp16"

    @property
    def peer(self) -> str:
        """The one that the ratio is against."""
        return {"best": "compiled", "plain": "fp32"}.get(self.tier, "cudnn")


def group(words: str, least_ratio: float | None, tier: str = "best") -> list[Case]:
    workloads = parse_workloads(words.split(), on_gpu=True)
    return [Case(workload, tier, least_ratio is not None, least_ratio) for workload in workloads]


GROUPS = {
    "conv": group("resnet50 unet yolov5l ssd_mobilenet unet3d", 1.3),
    "vit": group("vit_b16", 1.1),
    "general": group("mobilenet_v3 efficientnet_b0 convnext_tiny deeplabv3", 1.1),
    "mma": group("resnet50:8 unet yolov5l:4", 1.0, "mma"),
    "plain": group("resnet50:8 unet yolov5l:4", 0.7, "plain"),
    "bits": group("resnet50:8 yolov5l:1 unet3d vit_b16:1", None),
}
BUILD_GROUP = "build"
TIMED_BUILDS = parse_workloads(["resnet50:8", "yolov5l:4"], on_gpu=True)


def cases_of(word: str) -> list[Case]:
    if word in GROUPS:
        return GROUPS[word]
    name, at, tier = word.partition("@")
    if at and tier not in TIERS:
        raise ValueError(f"the tier of '{word}' is not one of {', '.join(TIERS)}")
    try:
        named = [Case(workload, tier or "best") for workload in parse_workloads([name], True)]
    except ValueError as error:
        raise ValueError(f"{error}, nor a group: {', '.join(GROUPS)}, {BUILD_GROUP}") from None
    held = {case: case for cases in GROUPS.values() for case in cases if case.least_ratio}
    return [held.get(case, case) for case in named]


def parse_cases(words: list[str]) -> tuple[list[Case], list[Workload]]:
    """The cases, and the workloads whose builds are timed. No words mean every group."""
    words = words or [*GROUPS, BUILD_GROUP]
    found = [case for word in words if word != BUILD_GROUP for case in cases_of(word)]
    found.sort(key=lambda case: not case.timed_by_peer)
    return list(dict.fromkeys(found)), TIMED_BUILDS if BUILD_GROUP in words else []


def mean_row(rows: list[Row]) -> Row | None:
    """The geometric mean of the group "conv", if all of it was run."""
    by_name = {row.workload: row for row in rows}
    if any(str(case) not in by_name for case in GROUPS["conv"]):
        return None
    return mean_of("conv", [by_name[str(case)] for case in GROUPS["conv"]], LEAST_MEAN_RATIO)
