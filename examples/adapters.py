"""ResNet-18 under torchvision's names, frozen, with low-rank adapters (Hu et al., 2021).

A plain torch module: it imports nothing from fedorbit. adapters.yaml runs it.
"""

from torch import Tensor, nn
from torch.nn.functional import max_pool2d


class AdaptedConv(nn.Conv2d):
    """A subclass, so that the pretrained weight keeps its name."""

    def __init__(self, inputs: int, outputs: int, stride: int, rank: int) -> None:
        super().__init__(inputs, outputs, 3, stride, padding=1, bias=False)
        self.weight.requires_grad_(False)
        self.down = nn.Conv2d(inputs, rank, 3, stride, padding=1, bias=False)
        self.up = nn.Conv2d(rank, outputs, 1, bias=False)
        nn.init.zeros_(self.up.weight)

    def forward(self, maps: Tensor) -> Tensor:
        adapted: Tensor = super().forward(maps) + self.up(self.down(maps))
        return adapted


def frozen_conv(inputs: int, outputs: int, side: int, stride: int) -> nn.Module:
    return nn.Conv2d(inputs, outputs, side, stride, side // 2, bias=False).requires_grad_(False)


class FixedNorm(nn.BatchNorm2d):
    """Keeps the pretrained statistics, which a satellite's few classes would bend."""

    def forward(self, maps: Tensor) -> Tensor:
        self.training = False
        return super().forward(maps)


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, rank: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.conv1, self.bn1 = AdaptedConv(inputs, outputs, stride, rank), FixedNorm(outputs)
        self.conv2, self.bn2 = AdaptedConv(outputs, outputs, 1, rank), FixedNorm(outputs)
        self.downsample: nn.Module = nn.Identity()
        if stride > 1:
            self.downsample = nn.Sequential(frozen_conv(inputs, outputs, 1, 2), FixedNorm(outputs))

    def forward(self, maps: Tensor) -> Tensor:
        branch: Tensor = self.bn2(self.conv2(self.bn1(self.conv1(maps)).relu()))
        shortcut: Tensor = self.downsample(maps)
        return (branch + shortcut).relu()


class AdaptedResNet18(nn.Module):
    draws_random_numbers = False
    takes_channels_last = True

    def __init__(self, num_classes: int, rank: int = 4) -> None:
        super().__init__()
        self.conv1, self.bn1 = frozen_conv(3, 64, 7, 2), FixedNorm(64).requires_grad_(False)
        self.layer1, self.layer2, self.layer3, self.layer4 = (
            nn.Sequential(Block(inputs, outputs, rank), Block(outputs, outputs, rank))
            for inputs, outputs in ((64, 64), (64, 128), (128, 256), (256, 512))
        )
        self.fc = nn.Linear(512, num_classes)

    def forward(self, images: Tensor) -> Tensor:
        maps = max_pool2d(self.bn1(self.conv1(images)).relu(), 3, 2, 1)
        maps = self.layer4(self.layer3(self.layer2(self.layer1(maps))))
        logits: Tensor = self.fc(maps.mean(dim=(2, 3)))
        return logits
