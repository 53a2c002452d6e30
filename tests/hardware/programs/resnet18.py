"""Two training steps of ResNet-18."""

import torch
import torchvision

# Autograd's own thread can abort a program that exits straight after a backward pass.
torch.autograd.set_multithreading_enabled(False)
model = torchvision.models.resnet18().cuda()
images, labels = torch.rand(64, 3, 224, 224).cuda(), torch.randint(1000, (64,)).cuda()
for _ in range(2):
    model.zero_grad()
    torch.nn.functional.cross_entropy(model(images), labels).backward()
torch.cuda.synchronize()
