"""What a CPU comparison measures, in groups, and the ratio that each case must reach."""

from dataclasses import dataclass, field

from workloads import CORES, TRAINED, Workload, parse_workloads

PEERS = {
    "fp32": ("onnxruntime", "openvino"),
    "avx2": ("openvino",),  # ONNX Runtime cannot be capped
    "bf16": ("openvino",),
    "int8": ("onnxruntime", "openvino"),
}
LEAST_MEAN_RATIO = 1.3  # over the group "five"
LEAST_INT8_GAIN = 2.5  # over Ingot's own FP32
MOST_BUILD_SECONDS, MOST_LOAD_SECONDS, MOST_EXTRA_RSS_MB = 15, 0.2, 50
GROWTH_SLACK = 1.05  # for the drift between turns


@dataclass(frozen=True)
class Case:
    workload: Workload
    mode: str = "fp32"
    least_ratio: float | None = field(default=None, compare=False)
    every_core: bool = False

    def __str__(self) -> str:
        mode = "" if self.mode == "fp32" else f"@{self.mode}"
        return f"{self.workload}{mode}" + (f", {CORES} threads" if self.every_core else "")

    @property
    def precision(self) -> str:
        return "fp32" if self.isa else self.mode

    @property
    def isa(self) -> str | None:
        return "avx2" if self.mode == "avx2" else None


def group(words: list[str], least_ratio: float | None, mode: str = "fp32") -> list[Case]:
    return [Case(workload, mode, least_ratio) for workload in parse_workloads(words, on_gpu=False)]


FIVE = ["resnet50", "ssd_mobilenet", "unet", "yolov5l", "vit_b16"]
GROUPS = {
    "five": group(FIVE, 1.0),
    "general": group(["unet3d", *TRAINED], 1.0),
    "avx2": group(FIVE, 1.0, "avx2"),
    "bf16": group(FIVE, 1.0, "bf16"),
    "int8": group(["resnet50"], 1.0, "int8"),
    "batches": group([f"{name}:{batch}" for name in FIVE for batch in (1, 10)], None),
    "threads": [
        Case(Workload(name, 1), every_core=every_core)
        for name in ("unet", "yolov5l")
        for every_core in (False, True)
    ],
}


def cases_of(word: str) -> list[Case]:
    if word in GROUPS:
        return GROUPS[word]
    name, at, mode = word.partition("@")
    if at and mode not in PEERS:
        raise ValueError(f"the mode of '{word}' is not one of {', '.join(PEERS)}")
    try:
        return group([name], None, mode or "fp32")
    except ValueError as error:
        raise ValueError(f"{error}, nor a group: {', '.join(GROUPS)}") from None


def parse_cases(words: list[str]) -> list[Case]:
    """No words mean every group."""
    held = {case: case for cases in GROUPS.values() for case in cases if case.least_ratio}
    found = (case for word in words or GROUPS for case in cases_of(word))
    return list(dict.fromkeys(held.get(case, case) for case in found))
