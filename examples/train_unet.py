"""Trains a small U-Net to tell a sphere, a wall and the floor apart in generated point clouds.

python examples/train_unet.py
"""

import torch
import torch.nn.functional as F
from torch import nn

import rarefy as rf

GRID, CLASSES = 64, 3


def scenes(count, batch=2):
    """Voxels whose one feature is 1, so that only their shape can tell them apart, and labels."""
    parts = []
    for scene in range(batch):
        floor, wall = torch.rand(2, count, 3) * 40 + 12
        floor[:, 2], wall[:, scene % 2] = 8, 56
        ball = F.normalize(torch.randn(count, 3)) * (8 + 4 * torch.rand(1)) + 30
        parts.append(F.pad(torch.cat([floor, wall, ball]).long(), (1, 0), value=scene))
    votes = F.one_hot(torch.arange(CLASSES).repeat_interleave(count).repeat(batch))
    voxels = rf.torch.Points(torch.cat(parts), votes, (batch, GRID, GRID, GRID))
    return voxels.with_features(torch.ones(len(voxels.features), 1)), voxels.features.argmax(1)


class Block(nn.Module):
    def __init__(self, layer):
        super().__init__()
        self.layer, self.norm = layer, nn.BatchNorm1d(layer.out_channels)

    def forward(self, x, **options):
        y = self.layer(x, **options)
        return y.with_features(self.norm(y.features).relu())


class UNet(nn.Module):
    def __init__(self, width=16):
        super().__init__()
        self.first = Block(rf.torch.Conv(1, width, 3, submanifold=True))
        self.down = Block(rf.torch.Conv(width, width, 2, stride=2))
        self.middle = Block(rf.torch.Conv(width, width, 3, submanifold=True))
        self.up = Block(rf.torch.ConvTranspose(width, width, 2, stride=2))
        self.head = nn.Linear(2 * width, CLASSES)

    def forward(self, x):
        skip = self.first(x)
        y = self.up(self.middle(self.down(skip)), sites=skip)
        return self.head(torch.cat([y.features, skip.features], 1))


def main(steps=40, count=3000):
    torch.manual_seed(0)
    model = UNet()
    optimiser = torch.optim.Adam(model.parameters(), 0.02)
    for step in range(steps):
        x, labels = scenes(count)
        loss = F.cross_entropy(model(x), labels)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        if step % 10 == 0:
            print(f"step {step}: {len(labels):,} voxels, loss {loss.item():.3f}")
    x, labels = scenes(count)
    accuracy = (model.eval()(x).argmax(1) == labels).float().mean().item()
    print(f"{accuracy:.1%} of a new scene's voxels are labelled right")
    return accuracy


if __name__ == "__main__":
    main()
