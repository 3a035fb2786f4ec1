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
    int8: bool = False
    least_rate: float | None = field(default=None, compare=False)  # items a second

    def __str__(self) -> str:
        if self.int8:
            return f"{self.workload}@int8"
        return str(self.workload) + ("" if self.tier == "best" else f"@{self.tier}")

    @property
    def precision(self) -> str:
        """That of the peers, and Ingot's too unless it is in INT8."""
        return "fp32" if self.tier == "plain" else "fp16"

    @property
    def peer(self) -> str:
        """The one that the ratio is against."""
        return {"best": "compiled", "plain": "fp32"}.get(self.tier, "cudnn")


def group(
    words: str, least_ratio: float | None, tier: str = "best", int8: bool = False
) -> list[Case]:
    workloads = parse_workloads(words.split(), on_gpu=True)
    return [Case(each, tier, least_ratio is not None, least_ratio, int8) for each in workloads]


GROUPS = {
    "conv": group("resnet50 unet yolov5l ssd_mobilenet unet3d", 1.3),
    "vit": group("vit_b16", 1.1),
    "general": group("mobilenet_v3 efficientnet_b0 convnext_tiny deeplabv3", 1.1),
    "mma": group("resnet50:8 unet yolov5l:4", 1.0, "mma"),
    "plain": group("resnet50:8 unet yolov5l:4", 0.7, "plain"),
    "int8": [
        *group("resnet50:128", 2.5, int8=True),
        *group("yolov5l:16 unet ssd_mobilenet:64", 2.1, int8=True),
        Case(Workload("resnet50", 512), timed_by_peer=False, int8=True, least_rate=70_000),
    ],
    "bits": group("resnet50:8 yolov5l:1 unet3d vit_b16:1", None),
}
BUILD_GROUP = "build"
TIMED_BUILDS = parse_workloads(["resnet50:8", "yolov5l:4"], on_gpu=True)


def cases_of(word: str) -> list[Case]:
    if word in GROUPS:
        return GROUPS[word]
    name, at, tier = word.partition("@")
    int8 = tier == "int8"
    if at and tier not in TIERS and not int8:
        raise ValueError(f"what ends '{word}' is not int8 or a tier: {', '.join(TIERS)}")
    tier = tier if tier in TIERS else "best"
    try:
        named = [Case(workload, tier, int8=int8) for workload in parse_workloads([name], True)]
    except ValueError as error:
        raise ValueError(f"{error}, nor a group: {', '.join(GROUPS)}, {BUILD_GROUP}") from None
    held = {
        case: case
        for cases in GROUPS.values()
        for case in cases
        if case.least_ratio or case.least_rate
    }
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
