"""Pytorch-UNet and YOLOv5 in PyTorch, under the keys that their checkpoints use."""

import torch
import torch.nn.functional as F
from torch import nn


class Holder(nn.Module):
    """Runs its one member."""

    def __init__(self, **member):
        super().__init__()
        ((self.key, module),) = member.items()
        self.add_module(self.key, module)

    def forward(self, x):
        return self.get_submodule(self.key)(x)


def double_conv(widths, bias):
    layers = []
    for inputs, outputs in (widths[:2], widths[1:]):
        layers += [
            nn.Conv2d(inputs, outputs, 3, 1, 1, bias=bias),
            nn.BatchNorm2d(outputs),
            nn.ReLU(),
        ]
    return Holder(double_conv=nn.Sequential(*layers))


class Up(nn.Module):
    def __init__(self, inputs, outputs, bilinear):
        super().__init__()
        if bilinear:
            self.up = nn.Upsample(scale_factor=2, mode="bilinear", align_corners=True)
        else:
            self.up = nn.ConvTranspose2d(inputs, inputs // 2, 2, 2)
        self.conv = double_conv((inputs, inputs // 2, outputs), bilinear)

    def forward(self, x, skip):
        x = self.up(x)
        dy, dx = skip.shape[2] - x.shape[2], skip.shape[3] - x.shape[3]
        x = F.pad(x, [dx // 2, dx - dx // 2, dy // 2, dy - dy // 2])
        return self.conv(torch.cat([skip, x], 1))


class UNet(nn.Module):
    """As the early releases if bilinear, with biases; else as the later ones."""

    def __init__(self, bilinear, width=64, classes=2, channels=3):
        super().__init__()
        self.inc = double_conv((channels, width, width), bilinear)
        for level in range(1, 5):
            inputs = width << (level - 1)
            outputs = inputs if bilinear and level == 4 else 2 * inputs
            block = double_conv((inputs, outputs, outputs), bilinear)
            self.add_module(
                f"down{level}", Holder(maxpool_conv=nn.Sequential(nn.MaxPool2d(2), block))
            )
        for level in range(1, 5):
            inputs = width << (5 - level)
            outputs = inputs // (4 if bilinear and level < 4 else 2)
            self.add_module(f"up{level}", Up(inputs, outputs, bilinear))
        self.outc = Holder(conv=nn.Conv2d(width, classes, 1))

    def forward(self, x):
        skips = [self.inc(x)]
        for level in range(1, 5):
            skips.append(self.get_submodule(f"down{level}")(skips[-1]))
        x = skips.pop()
        for level in range(1, 5):
            x = self.get_submodule(f"up{level}")(x, skips.pop())
        return self.outc(x)


class Conv(nn.Module):
    def __init__(self, act, inputs, outputs, taps=1, stride=1, padding=None):
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, taps, stride, padding or taps // 2, bias=False)
        self.bn, self.act = nn.BatchNorm2d(outputs, 1e-3), act

    def forward(self, x):
        return self.act(self.bn(self.conv(x)))


class Focus(nn.Module):
    def __init__(self, act, inputs, outputs, taps):
        super().__init__()
        self.conv = Conv(act, 4 * inputs, outputs, taps)

    def forward(self, x):
        phases = [x[..., row::2, column::2] for row, column in ((0, 0), (1, 0), (0, 1), (1, 1))]
        return self.conv(torch.cat(phases, 1))


class Bottleneck(nn.Module):
    def __init__(self, act, width, adds):
        super().__init__()
        self.cv1, self.cv2, self.adds = Conv(act, width, width), Conv(act, width, width, 3), adds

    def forward(self, x):
        y = self.cv2(self.cv1(x))
        return x + y if self.adds else y


class C3(nn.Module):
    def __init__(self, act, inputs, outputs, repeats, adds=True):
        super().__init__()
        half = outputs // 2
        self.cv1, self.cv2 = Conv(act, inputs, half), Conv(act, inputs, half)
        self.cv3 = Conv(act, outputs, outputs)
        self.m = nn.Sequential(*(Bottleneck(act, half, adds) for _ in range(repeats)))

    def forward(self, x):
        return self.cv3(torch.cat([self.m(self.cv1(x)), self.cv2(x)], 1))


class BottleneckCSP(C3):
    def __init__(self, act, inputs, outputs, repeats, adds=True):
        super().__init__(act, inputs, outputs, repeats, adds)
        self.cv2 = nn.Conv2d(inputs, outputs // 2, 1, bias=False)
        self.cv3 = nn.Conv2d(outputs // 2, outputs // 2, 1, bias=False)
        self.cv4, self.bn = Conv(act, outputs, outputs), nn.BatchNorm2d(outputs, 1e-3)

    def forward(self, x):
        both = torch.cat([self.cv3(self.m(self.cv1(x))), self.cv2(x)], 1)
        return self.cv4(F.leaky_relu(self.bn(both), 0.1))


class Pyramid(nn.Module):
    """SPP for a list of sizes, and SPPF for one."""

    def __init__(self, act, inputs, outputs, sizes):
        super().__init__()
        self.cv1, self.cv2 = Conv(act, inputs, inputs // 2), Conv(act, 2 * inputs, outputs)
        self.sizes = sizes

    def forward(self, x):
        parts, chained = [self.cv1(x)], isinstance(self.sizes, int)
        for size in [self.sizes] * 3 if chained else self.sizes:
            parts.append(F.max_pool2d(parts[-1 if chained else 0], size, 1, size // 2))
        return self.cv2(torch.cat(parts, 1))


class Detect(nn.Module):
    def __init__(self, widths, classes):
        super().__init__()
        self.register_buffer("anchors", torch.rand(len(widths), 3, 2) * 4 + 1)
        self.m = nn.ModuleList(nn.Conv2d(width, 3 * (5 + classes), 1) for width in widths)

    def forward(self, maps):
        rows = []
        for level, x in enumerate(maps):
            batch, _, height, width = x.shape
            y = self.m[level](x).view(batch, 3, -1, height, width).permute(0, 1, 3, 4, 2).sigmoid()
            cells = torch.meshgrid(torch.arange(width), torch.arange(height), indexing="xy")
            centre = (torch.stack(cells, -1) + 2 * y[..., :2] - 0.5) * (8 << level)
            size = (2 * y[..., 2:4]) ** 2 * self.anchors[level].view(3, 1, 1, 2) * (8 << level)
            rows.append(torch.cat([centre, size, y[..., 4:]], -1).flatten(1, 3))
        return torch.cat(rows, 1)


class Yolo(nn.Module):
    """From the rows of weights_support.yolo_modules. The defaults give YOLOv5s."""

    def __init__(self, rows, width=32, depth=1, classes=80, act=nn.SiLU):
        super().__init__()
        self.sources, self.model = [sources for _, sources, _ in rows], nn.ModuleList()
        levels = len(self.sources[-1])
        by_level = [width * n for n in ((1, 2, 4, 8, 16) if levels == 3 else (1, 2, 4, 8, 12, 16))]
        widths, level = [], -1
        for index, (kind, sources, args) in enumerate(rows):
            inputs = [widths[i] for i in sources] if widths else [3]
            level += kind == "Focus" or (kind == "Conv" and args[1] == 2)
            level -= kind == "nn.Upsample"
            outputs = by_level[level - (kind == "Conv" and index > 2 * levels + 3)]
            if kind in ("C3", "BottleneckCSP"):
                repeats = depth * {4: 2, 6: 3}.get(index, 1)
                module = globals()[kind](act(), *inputs, outputs, repeats, *args)
            elif kind in ("Conv", "Focus", "SPP", "SPPF"):
                module = globals().get(kind, Pyramid)(act(), *inputs, outputs, *args)
            elif kind == "Detect":
                module = Detect(inputs, classes)
            else:
                outputs = sum(inputs)
                module = nn.Identity() if kind == "Concat" else nn.Upsample(scale_factor=2)
            self.model.append(module)
            widths.append(outputs)

    def forward(self, x):
        results = []
        for module, sources in zip(self.model, self.sources, strict=True):
            inputs = [results[i] for i in sources] if results else [x]
            results.append(module(inputs if isinstance(module, Detect) else torch.cat(inputs, 1)))
        return results[-1]


def settled(network, x):
    """With batch norms as after training on x, so that every layer's values matter."""
    for module in network.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = 1
            nn.init.uniform_(module.weight, 0.3, 0.7)
            nn.init.uniform_(module.bias, -0.3, 0.3)
    with torch.no_grad():
        network.train()(x)
    return network.eval().requires_grad_(False)
