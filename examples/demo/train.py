"""Trains the demo's tiny U-Net to tell discs, squares and triangles apart in noisy pictures.

python train.py    writes shapes.onnx beside this file, in about a minute on one thread
"""

from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

SIDE, CLASSES, NOISE = 36, 4, 0.15  # demo.c draws its picture by the same rules
STEPS, BATCH = 1500, 16


def draw(count: int, random: np.random.Generator) -> tuple[Tensor, Tensor]:
    """Pictures and their classes. Each quarter holds one shape, or none (class 0)."""
    rows, columns = np.mgrid[:SIDE, :SIDE] + 0.5
    pictures = np.full((count, SIDE, SIDE), 0.2)
    classes = np.zeros((count, SIDE, SIDE), np.int64)
    each = (count, 1, 1)
    for centre_y, centre_x in [(9, 9), (9, 27), (27, 9), (27, 27)]:
        kind = random.integers(0, CLASSES, each)
        radius = random.uniform(5, 7.5, each)
        y = (rows - centre_y - random.uniform(-1.5, 1.5, each)) / radius
        x = (columns - centre_x - random.uniform(-1.5, 1.5, each)) / radius
        disc = (kind == 1) & (x * x + y * y <= 1)
        square = (kind == 2) & (abs(x) <= 0.85) & (abs(y) <= 0.85)
        triangle = (kind == 3) & (y <= 1) & (2 * abs(x) <= y + 1)
        inside = disc | square | triangle
        pictures = np.where(inside, random.uniform(0.6, 0.9, each), pictures)
        classes = np.where(inside, kind, classes)
    pictures += random.normal(0, NOISE, pictures.shape)
    return torch.from_numpy(pictures[:, None]).float(), torch.from_numpy(classes)


def block(*widths: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for before, after in pairwise(widths):
        layers += [nn.Conv2d(before, after, 3, padding=1), nn.BatchNorm2d(after), nn.ReLU()]
    return nn.Sequential(*layers)


class TinyUNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.full, self.halved = block(1, 8), block(8, 16, 16)
        self.bottom = block(16, 24, 24, 24)
        self.grow_bottom = nn.ConvTranspose2d(24, 16, 2, 2)
        self.grow_halved = nn.ConvTranspose2d(16, 8, 2, 2)
        self.merge_halved, self.merge_full = block(32, 16), block(16, 8)
        self.head = nn.Conv2d(8, CLASSES, 1)

    def forward(self, picture: Tensor) -> Tensor:
        full = self.full(picture)
        halved = self.halved(F.max_pool2d(full, 2))
        x = self.bottom(F.max_pool2d(halved, 2))
        x = self.merge_halved(torch.cat([self.grow_bottom(x), halved], 1))
        return self.head(self.merge_full(torch.cat([self.grow_halved(x), full], 1)))


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    random = np.random.default_rng(0)
    net = TinyUNet()
    optimizer = torch.optim.AdamW(net.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.02, total_steps=STEPS)
    for _ in range(STEPS):
        pictures, classes = draw(BATCH, random)
        optimizer.zero_grad()
        F.cross_entropy(net(pictures), classes).backward()
        optimizer.step()
        schedule.step()

    pictures, classes = draw(256, random)
    right = (net.eval()(pictures).argmax(1) == classes).float()
    print(
        f"on new pictures: {right.mean():.1%} of pixels, {right[classes > 0].mean():.1%} in shapes"
    )
    path = str(Path(__file__).with_name("shapes.onnx"))
    names = {"input_names": ["picture"], "output_names": ["scores"]}
    torch.onnx.export(net, (pictures[:1],), path, opset_version=17, dynamo=False, **names)


if __name__ == "__main__":
    main()
