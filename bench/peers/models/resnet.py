"""ResNet-18 with each batch norm folded into its convolution, as for deployment."""

from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import load_file


class ResNet18(torch.nn.Module):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.weights = load_file(folder / "model.safetensors")
        names = [name.removesuffix(".weight") for name, w in self.weights.items() if w.dim() == 4]
        self.folded = {name: self.fold(name) for name in names}
        self.eval()

    def fold(self, name: str) -> tuple[torch.Tensor, torch.Tensor]:
        norm = name.replace("conv", "bn").replace("downsample.0", "downsample.1")
        parts = "weight", "bias", "running_mean", "running_var"
        gain, bias, mean, variance = (self.weights[f"{norm}.{part}"] for part in parts)
        scale = gain / (variance + 1e-5).sqrt()
        weights = self.weights[name + ".weight"] * scale[:, None, None, None]
        return weights.contiguous(memory_format=torch.channels_last), bias - mean * scale

    def convolve(self, x: torch.Tensor, name: str, stride: int = 1) -> torch.Tensor:
        weights, bias = self.folded[name]
        return F.conv2d(x, weights, bias, stride, weights.shape[-1] // 2)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = F.max_pool2d(self.convolve(x, "conv1", 2).relu_(), 3, 2, 1)
        for block in (f"layer{layer}.{i}" for layer in range(1, 5) for i in range(2)):
            halves = f"{block}.downsample.0" in self.folded
            y = self.convolve(x, f"{block}.conv1", 1 + halves).relu_()
            y = self.convolve(y, f"{block}.conv2")
            x = (y + (self.convolve(x, f"{block}.downsample.0", 2) if halves else x)).relu_()
        return F.linear(x.mean((2, 3)), self.weights["fc.weight"], self.weights["fc.bias"])
