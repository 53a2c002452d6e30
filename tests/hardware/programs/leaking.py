"""A training loop that keeps its outputs. It prints PyTorch's peak. test_lines.py knows its lines."""

import torch

model = torch.nn.Sequential(torch.nn.Linear(1024, 4096), torch.nn.ReLU(), torch.nn.Linear(4096, 1024)).cuda()
outputs = []
for _ in range(20):
    y = model(torch.randn(4096, 1024, device="cuda"))
    y.sum().backward()
    outputs.append(y.detach().clone())
torch.cuda.synchronize()
print(torch.cuda.max_memory_allocated())
