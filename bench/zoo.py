"""The benchmark networks at full size, with seeded random weights.

Speed does not depend on what the weights were trained on, so these stand in for
checkpoints too large to ship. The tests judge accuracy on trained models too.

    python zoo.py OUT_DIR [NAME ...]     writes OUT_DIR/NAME.onnx, batch dynamic
"""

import os
import sys
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from workloads import ITEM_SHAPES


def conv_bn(
    cin: int, cout: int, k: int, stride: int, act: nn.Module, groups: int = 1
) -> nn.Sequential:
    conv = nn.Conv2d(cin, cout, k, stride, (k - 1) // 2, groups=groups, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(cout), act)


def torchvision_network(name: str, **options: object) -> nn.Module:
    import torchvision  # slow to import, and only some networks need it

    net: nn.Module = torchvision.models.get_model(name, **options)
    for path, parameter in net.named_parameters():
        # Residual branches as after training. Larger, rounding errors explode; at ConvNeXt's
        # initial 1e-6, a wrong branch would not show.
        if path.endswith("bn3.weight"):
            nn.init.constant_(parameter, 0.2)
        elif path.endswith("layer_scale"):
            nn.init.uniform_(parameter, 0.2, 0.6)
    return net


class DeepLabV3(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.net = torchvision_network("deeplabv3_resnet50", weights_backbone=None)

    def train(self, mode: bool = True) -> nn.Module:
        """Whole pictures of noise all pool alike, so a batch norm fitted to that would explode."""
        super().train(mode)
        self.net.classifier[0].convs[-1].eval()
        return self

    def forward(self, x: Tensor) -> Tensor:
        return self.net(x)["out"]


class UNet(nn.Module):
    """Bilinear 2-D U-Net, one output channel."""

    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList(
            self.twice(a, b, b) for a, b in [(3, 64), (64, 128), (128, 256), (256, 512), (512, 512)]
        )
        self.up = nn.ModuleList(
            self.twice(a, a // 2, b) for a, b in [(1024, 256), (512, 128), (256, 64), (128, 64)]
        )
        self.head = nn.Conv2d(64, 1, 1)

    @staticmethod
    def twice(cin: int, mid: int, cout: int) -> nn.Sequential:
        return nn.Sequential(
            conv_bn(cin, mid, 3, 1, nn.ReLU()), conv_bn(mid, cout, 3, 1, nn.ReLU())
        )

    def forward(self, x: Tensor) -> Tensor:
        skips = []
        for level, block in enumerate(self.down):
            x = block(F.max_pool2d(x, 2) if level else x)
            skips.append(x)
        for block, skip in zip(self.up, skips[-2::-1], strict=True):
            x = block(
                torch.cat(
                    [skip, F.interpolate(x, scale_factor=2.0, mode="bilinear", align_corners=True)],
                    1,
                )
            )
        return self.head(x)


class UNet3d(nn.Module):
    """Volumetric U-Net with instance norm and transposed convolutions: 5-D tensors throughout."""

    def __init__(self) -> None:
        super().__init__()
        widths = [32, 64, 128, 256, 320]
        self.down = nn.ModuleList(
            self.twice(a, b, 1 if a == 1 else 2) for a, b in pairwise([1, *widths])
        )
        pairs = list(pairwise(widths[::-1]))
        self.grow = nn.ModuleList(nn.ConvTranspose3d(a, b, 2, 2) for a, b in pairs)
        self.up = nn.ModuleList(self.twice(2 * b, b, 1) for _, b in pairs)
        self.head = nn.Conv3d(32, 3, 1)

    @staticmethod
    def twice(cin: int, cout: int, stride: int) -> nn.Sequential:
        layers: list[nn.Module] = []
        for a, s in [(cin, stride), (cout, 1)]:
            layers += [
                nn.Conv3d(a, cout, 3, s, 1, bias=False),
                nn.InstanceNorm3d(cout, affine=True),
                nn.ReLU(),
            ]
        return nn.Sequential(*layers)

    def forward(self, x: Tensor) -> Tensor:
        skips = []
        for block in self.down:
            x = block(x)
            skips.append(x)
        for grow, block, skip in zip(self.grow, self.up, skips[-2::-1], strict=True):
            x = block(torch.cat([grow(x), skip], 1))
        return self.head(x)


def silu_conv(cin: int, cout: int, k: int = 1, stride: int = 1) -> nn.Sequential:
    return conv_bn(cin, cout, k, stride, nn.SiLU())


class CrossStage(nn.Module):
    def __init__(self, cin: int, cout: int, depth: int, residual: bool) -> None:
        super().__init__()
        half = cout // 2
        self.deep, self.bypass, self.merge = (
            silu_conv(cin, half),
            silu_conv(cin, half),
            silu_conv(cout, cout),
        )
        self.blocks = nn.ModuleList(
            nn.Sequential(silu_conv(half, half), silu_conv(half, half, 3)) for _ in range(depth)
        )
        self.residual = residual

    def forward(self, x: Tensor) -> Tensor:
        y = self.deep(x)
        for block in self.blocks:
            y = y + block(y) if self.residual else block(y)
        return self.merge(torch.cat([y, self.bypass(x)], 1))


class YoloV5l(nn.Module):
    """YOLOv5-L with its box decoding in the graph: the output is [batch, boxes, 85]."""

    ANCHORS = ((10, 13, 16, 30, 33, 23), (30, 61, 62, 45, 59, 119), (116, 90, 156, 198, 373, 326))
    anchors: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.stem = silu_conv(3, 64, 6, 2)
        self.stages = nn.ModuleList(
            nn.Sequential(silu_conv(c // 2, c, 3, 2), CrossStage(c, c, n, True))
            for c, n in [(128, 3), (256, 6), (512, 9), (1024, 3)]
        )
        self.pool_in, self.pool_out = silu_conv(1024, 512), silu_conv(2048, 1024)
        self.narrow = nn.ModuleList([silu_conv(1024, 512), silu_conv(512, 256)])
        self.top_down = nn.ModuleList(
            [CrossStage(1024, 512, 3, False), CrossStage(512, 256, 3, False)]
        )
        self.shrink = nn.ModuleList([silu_conv(256, 256, 3, 2), silu_conv(512, 512, 3, 2)])
        self.bottom_up = nn.ModuleList(
            [CrossStage(512, 512, 3, False), CrossStage(1024, 1024, 3, False)]
        )
        self.heads = nn.ModuleList(nn.Conv2d(c, 255, 1) for c in (256, 512, 1024))
        self.register_buffer(
            "anchors", torch.tensor(self.ANCHORS, dtype=torch.float32).view(3, 1, 3, 1, 1, 2)
        )

    def decode(self, level: int, x: Tensor) -> Tensor:
        h, w = int(x.shape[2]), int(x.shape[3])
        y = x.reshape(-1, 3, 85, h, w).permute(0, 1, 3, 4, 2).sigmoid()
        rows, cols = (torch.arange(n, device=x.device).to(x.dtype) for n in (h, w))
        grid = torch.stack([cols.expand(h, w), rows[:, None].expand(h, w)], -1) - 0.5
        centre, size, scores = y.split([2, 2, 81], 4)
        y = torch.cat(
            [(centre * 2 + grid) * (8 << level), (size * 2) ** 2 * self.anchors[level], scores], 4
        )
        return y.reshape(-1, 3 * h * w, 85)

    def forward(self, x: Tensor) -> Tensor:
        x, taps, sides = self.stem(x), [], []
        for stage in self.stages:
            x = stage(x)
            taps.append(x)
        pooled = [self.pool_in(x)]
        for _ in range(3):
            pooled.append(F.max_pool2d(pooled[-1], 5, 1, 2))
        x = self.pool_out(torch.cat(pooled, 1))
        for narrow, block, tap in zip(self.narrow, self.top_down, (taps[2], taps[1]), strict=True):
            sides.append(narrow(x))
            x = block(torch.cat([F.interpolate(sides[-1], scale_factor=2.0), tap], 1))
        levels = [x]
        for shrink, block, side in zip(self.shrink, self.bottom_up, sides[::-1], strict=True):
            levels.append(block(torch.cat([shrink(levels[-1]), side], 1)))
        return torch.cat(
            [
                self.decode(i, head(y))
                for i, (head, y) in enumerate(zip(self.heads, levels, strict=True))
            ],
            1,
        )


class SsdMobileNet(nn.Module):
    """SSD-MobileNet v1 up to its raw heads: the output is [batch, 1917, 4 + 91]."""

    def __init__(self) -> None:
        super().__init__()
        plan = [
            (64, 1),
            (128, 2),
            (128, 1),
            (256, 2),
            (256, 1),
            (512, 2),
            *[(512, 1)] * 5,
            (1024, 2),
            (1024, 1),
        ]
        body, c = [conv_bn(3, 32, 3, 2, nn.ReLU6())], 32
        for cout, stride in plan:
            body.append(
                nn.Sequential(
                    conv_bn(c, c, 3, stride, nn.ReLU6(), groups=c),
                    conv_bn(c, cout, 1, 1, nn.ReLU6()),
                )
            )
            c = cout
        widths = [512, 1024, 512, 256, 256, 128]
        extras = [
            nn.Sequential(
                conv_bn(a, b // 2, 1, 1, nn.ReLU6()), conv_bn(b // 2, b, 3, 2, nn.ReLU6())
            )
            for a, b in pairwise(widths[1:])
        ]
        self.stages = nn.ModuleList([nn.Sequential(*body[:12]), nn.Sequential(*body[12:]), *extras])
        anchors = [3, 6, 6, 6, 6, 6]
        self.boxes = nn.ModuleList(
            nn.Conv2d(w, n * 4, 1) for w, n in zip(widths, anchors, strict=True)
        )
        self.classes = nn.ModuleList(
            nn.Conv2d(w, n * 91, 1) for w, n in zip(widths, anchors, strict=True)
        )

    def forward(self, x: Tensor) -> Tensor:
        boxes, classes = [], []
        for stage, box, cls in zip(self.stages, self.boxes, self.classes, strict=True):
            x = stage(x)
            boxes.append(box(x).permute(0, 2, 3, 1).reshape(x.shape[0], -1, 4))
            classes.append(cls(x).permute(0, 2, 3, 1).reshape(x.shape[0], -1, 91))
        return torch.cat([torch.cat(boxes, 1), torch.cat(classes, 1)], 2)


class EncoderBlock(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm, self.qkv, self.out = nn.LayerNorm(768), nn.Linear(768, 2304), nn.Linear(768, 768)
        self.mlp = nn.Sequential(
            nn.LayerNorm(768), nn.Linear(768, 3072), nn.GELU(), nn.Linear(3072, 768)
        )

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = (
            self.qkv(self.norm(x)).reshape(-1, 197, 3, 12, 64).permute(2, 0, 3, 1, 4).unbind(0)
        )
        x = x + self.out(
            F.scaled_dot_product_attention(q, k, v).transpose(1, 2).reshape(-1, 197, 768)
        )
        return x + self.mlp(x)


class VitB16(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.patches = nn.Conv2d(3, 768, 16, 16)
        self.token, self.position = (
            nn.Parameter(torch.randn(1, 1, 768) * 0.02),
            nn.Parameter(torch.randn(1, 197, 768) * 0.02),
        )
        self.blocks = nn.Sequential(*(EncoderBlock() for _ in range(12)))
        self.head = nn.Sequential(nn.LayerNorm(768), nn.Linear(768, 1000))

    def forward(self, x: Tensor) -> Tensor:
        x = torch.cat(
            [self.token.expand(x.shape[0], -1, -1), self.patches(x).flatten(2).transpose(1, 2)], 1
        )
        return self.head(self.blocks(x + self.position)[:, 0])


NETWORKS: dict[str, Callable[[], nn.Module]] = {
    "resnet50": partial(torchvision_network, "resnet50"),
    "unet": UNet,
    "yolov5l": YoloV5l,
    "ssd_mobilenet": SsdMobileNet,
    "unet3d": UNet3d,
    "vit_b16": VitB16,
    "mobilenet_v3": partial(torchvision_network, "mobilenet_v3_large"),
    "efficientnet_b0": partial(torchvision_network, "efficientnet_b0"),
    "convnext_tiny": partial(torchvision_network, "convnext_tiny"),
    "deeplabv3": DeepLabV3,
}


@torch.no_grad()
def build(name: str) -> nn.Module:
    """The network in eval mode, its batch norms fitted so that activations stay near 1."""
    torch.manual_seed(0)
    net = NETWORKS[name]()
    norms = [m for m in net.modules() if isinstance(m, nn.BatchNorm2d)]
    for norm in norms:
        norm.momentum = None
        norm.bias.uniform_(0.5, 1.0)  # keeps a random network from amplifying rounding errors
        norm.weight.mul_(0.5)
    if norms:
        side = min(ITEM_SHAPES[name][1], 320)
        net.train()(torch.rand(4, 3, side, side))
    return net.eval()


def export(name: str, path: Path) -> None:
    batch = {"input": {0: "batch"}, "output": {0: "batch"}}
    example = torch.rand(1, *ITEM_SHAPES[name])
    unfinished = path.with_suffix(f".{os.getpid()}.tmp")
    torch.onnx.export(
        build(name),
        (example,),
        str(unfinished),
        input_names=["input"],
        output_names=["output"],
        dynamic_axes=batch,
        opset_version=17,
        dynamo=False,
    )
    unfinished.replace(path)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for network in sys.argv[2:] or NETWORKS:
        export(network, folder / f"{network}.onnx")
