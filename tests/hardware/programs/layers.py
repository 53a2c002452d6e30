"""NVML's figures beside PyTorch's reserved memory, after each step that makes CUDA load more."""

import json

import readings
import torch

used_before, listed_before = readings.used(), readings.listed()
steps = {}


def note(step):
    torch.cuda.synchronize()
    reserved, used, listed = torch.cuda.memory_reserved(), readings.used() - used_before, readings.listed()
    steps[step] = {
        "reserved": reserved,
        "card_less_reserved": used - reserved,
        "list_less_reserved": listed - listed_before - reserved if listed else None,
    }


x = torch.rand(1024, 1024).cuda()
note("context")
x @ x
note("product")
features = torch.nn.Conv2d(64, 64, 3).cuda()(torch.rand(16, 64, 56, 56).cuda())
note("convolution")
features.sum().backward()
note("backward")
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    y = x @ x
graph.replay()
note("graph")
print(json.dumps(steps))
