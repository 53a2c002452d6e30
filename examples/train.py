"""A training loop on a GPU. With --keep it leaks: `vramark run --lines -- python train.py --keep` names the line."""

import sys

import torch
from torch import nn

model = nn.Sequential(nn.Linear(1024, 8192), nn.ReLU(), nn.Linear(8192, 1024)).cuda()
optimizer = torch.optim.Adam(model.parameters())
outputs = []


def step() -> None:
    x = torch.randn(8192, 1024, device="cuda")
    y = model(x)
    nn.functional.mse_loss(y, x).backward()
    optimizer.step()
    optimizer.zero_grad()
    if "--keep" in sys.argv:
        outputs.append(y.detach().clone())


for _ in range(50):
    step()
torch.cuda.synchronize()
