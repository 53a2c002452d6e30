"""Stands for a user's training script: three steps of a transformer with 1.2 billion parameters."""

import torch
from torch import nn

with torch.device("cuda"):
    model = nn.Sequential(*(nn.TransformerEncoderLayer(2048, 16, 8192, batch_first=True) for _ in range(24)))
optimizer = torch.optim.AdamW(model.parameters())
for _ in range(3):
    loss = model(torch.randn(4, 1024, 2048, device="cuda")).mean()
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
print("loss", loss.item())
