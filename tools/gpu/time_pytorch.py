"""Prints PyTorch's median times as JSON, in microseconds, from host inputs to host outputs."""

import argparse
import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch_networks import Network

CHAIN_LENGTH = 1000
WARM_UP_CALLS = 3

Calls = dict[str, Callable[[], object]]


def _median_us(call: Callable[[], object], seconds: float) -> float:
    for _ in range(WARM_UP_CALLS):
        call()
    times: list[float] = []
    end = time.perf_counter() + seconds
    while (start := time.perf_counter()) < end or len(times) < 3:
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e6


def _chain_of_adds(device: str) -> Calls:
    ones = torch.ones(16, device=device)

    def chain() -> object:
        total = ones
        for _ in range(CHAIN_LENGTH):
            total = total + ones
        return total.cpu()

    return {"eager": chain}


def _inference(net: Network, device: str, x: Any) -> Calls:
    net.modules.eval().to(memory_format=torch.channels_last)
    torch.set_grad_enabled(False)
    calls: Calls = {"eager": lambda: net.forward(x.to(device)).cpu()}
    if device == "cpu":
        return calls
    fixed_input, graph, stream = x.to(device), torch.cuda.CUDAGraph(), torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        for _ in range(WARM_UP_CALLS):
            net.forward(fixed_input)
    torch.cuda.synchronize()
    with torch.cuda.graph(graph, stream=stream):
        fixed_output = net.forward(fixed_input)

    def replay() -> object:
        fixed_input.copy_(x, non_blocking=True)
        graph.replay()
        return fixed_output.cpu()

    return calls | {"graph": replay}


def _training(net: Network, device: str, images: Any, labels: Any) -> Calls:
    optimizer = torch.optim.Adam(net.modules.parameters(), 1e-3, eps=1e-7)
    classes = labels.long()

    def step() -> object:
        optimizer.zero_grad()
        pixels, wanted = images.to(device), classes.to(device)
        loss = torch.nn.functional.cross_entropy(net.forward(pixels), wanted)
        loss.backward()
        optimizer.step()
        return loss.item()

    return {"eager": step}


def _calls_of(args: argparse.Namespace) -> Calls:
    if args.name == "add":
        return _chain_of_adds(args.device)
    net = Network(args.name)
    count = sum(parameter.numel() for parameter in net.modules.parameters())
    if count != args.parameters:
        sys.exit(f"{args.name} has {count} parameters in PyTorch, and {args.parameters} in Keras")
    net.modules.to(args.device)
    inputs = [torch.from_numpy(np.load(file)) for file in args.inputs]
    if args.name.startswith("train"):
        return _training(net, args.device, *inputs)
    return _inference(net, args.device, *inputs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", help="a workload, or add for each op of a chain")
    parser.add_argument("inputs", type=Path, nargs="*")
    parser.add_argument("--parameters", type=int, help="how many the Keras model trains")
    parser.add_argument("--seconds", type=float, default=1)
    parser.add_argument("--device", default="cuda")
    args = parser.parse_args()
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    ops = CHAIN_LENGTH if args.name == "add" else 1
    calls = _calls_of(args)
    print(json.dumps({key: _median_us(call, args.seconds) / ops for key, call in calls.items()}))


if __name__ == "__main__":
    main()
