"""The workloads' architectures in PyTorch, layer for layer as Keras has them."""

from collections.abc import Callable
from typing import Any

import torch
from torch import nn
from torch.nn import functional

Layer = Callable[[Any], Any]


class Network:
    """Its layers are functions, and it keeps the modules behind them."""

    def __init__(self, name: str) -> None:
        self.modules = nn.ModuleList()
        self.forward: Layer = _chain(*_BUILDERS[name](self))

    def keep(self, module: Any) -> Any:
        self.modules.append(module)
        return module

    def normed_convolution(self, *sizes: int, **options: Any) -> Any:
        """`sizes` are the input's and the output's channels, the window and the stride."""
        convolution = nn.Conv2d(*sizes, padding=sizes[2] // 2, **options)
        return self.keep(nn.Sequential(convolution, nn.BatchNorm2d(sizes[1])))


def _chain(*layers: Layer) -> Layer:
    def run(x: Any) -> Any:
        for layer in layers:
            x = layer(x)
        return x

    return run


def _residual(body: Layer, shortcut: Layer = lambda x: x) -> Layer:
    return lambda x: body(x).add_(shortcut(x))


def _channels_second(images: Any) -> Any:
    """A view, so the memory keeps its channels last."""
    return images.permute(0, 3, 1, 2)


def _classifier(net: Network, width: int) -> list[Layer]:
    return [lambda x: x.mean((2, 3)), net.keep(nn.Linear(width, 1000))]


def _resnet50(net: Network) -> list[Layer]:
    unit, relu = net.normed_convolution, torch.relu_
    layers = [_channels_second, unit(3, 64, 7, 2), relu, nn.MaxPool2d(3, 2, 1)]
    width = 64
    for narrow, blocks, first_stride in [(64, 3, 1), (128, 4, 2), (256, 6, 2), (512, 3, 2)]:
        for block in range(blocks):
            stride = first_stride if block == 0 else 1
            squeeze, middle = unit(width, narrow, 1, stride), unit(narrow, narrow, 3)
            body = _chain(squeeze, relu, middle, relu, unit(narrow, 4 * narrow, 1))
            shortcut = unit(width, 4 * narrow, 1, stride) if block == 0 else _chain()
            layers += [_residual(body, shortcut), relu]
            width = 4 * narrow
    return layers + _classifier(net, width)


def _mobilenet_v2(net: Network) -> list[Layer]:
    def unit(*sizes: int, groups: int = 1) -> Any:
        return net.normed_convolution(*sizes, groups=groups, bias=False)

    relu6 = nn.ReLU6(inplace=True)
    layers = [_channels_second, unit(3, 32, 3, 2), relu6]
    layers += [unit(32, 32, 3, groups=32), relu6, unit(32, 16, 1)]
    width = 16
    stages = [(24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)]
    for target, blocks, first_stride in stages:
        for block in range(blocks):
            wide, stride = 6 * width, first_stride if block == 0 else 1
            depthwise = unit(wide, wide, 3, stride, groups=wide)
            body = _chain(unit(width, wide, 1), relu6, depthwise, relu6, unit(wide, target, 1))
            layers.append(body if block == 0 else _residual(body))
            width = target
    return [*layers, unit(width, 1280, 1), relu6, *_classifier(net, 1280)]


def _encoder(net: Network, depth: int = 4, width: int = 256, heads: int = 4) -> list[Layer]:
    def dense(inputs: int, outputs: int) -> Any:
        return net.keep(nn.Linear(inputs, outputs))

    def attend(projected: Any) -> Any:
        query, key, value = projected.unflatten(2, (3, heads, -1)).permute(2, 0, 3, 1, 4)
        mixed = functional.scaled_dot_product_attention(query, key, value)
        return mixed.transpose(1, 2).flatten(2)

    layers = [net.keep(nn.Embedding(2000, width))]
    for _ in range(depth):
        attention = _chain(dense(width, 3 * width), attend, dense(width, width))
        feed_forward = _chain(dense(width, 4 * width), functional.gelu, dense(4 * width, width))
        for body in (attention, feed_forward):
            layers += [_residual(body), net.keep(nn.LayerNorm(width, eps=1e-3))]
    return [*layers, lambda x: x.mean(1), dense(width, 8)]


def _cnn(net: Network) -> list[Layer]:
    layers: list[Layer] = [lambda pixels: pixels.view(-1, 1, 28, 28) / 255]
    for inputs, outputs in [(1, 32), (32, 64)]:
        layers += [net.keep(nn.Conv2d(inputs, outputs, 3)), torch.relu_, nn.MaxPool2d(2)]
    hidden, logits = net.keep(nn.Linear(64 * 5 * 5, 128)), net.keep(nn.Linear(128, 10))
    return [*layers, nn.Flatten(), hidden, torch.relu_, logits]


_BUILDERS: dict[str, Callable[[Network], list[Layer]]] = {
    "resnet50": _resnet50,
    "mobilenet_v2": _mobilenet_v2,
    "encoder": _encoder,
    "train_cnn": _cnn,
}
