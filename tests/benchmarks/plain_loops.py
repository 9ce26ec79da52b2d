"""The loops that a user would write: eager float32 PyTorch on all cores, one cell at a time."""

from itertools import islice
from time import perf_counter

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from ssbench.nn import Augmentation

WIDTHS = [(1, 32), (32, 64), (64, 128)]
WARM_UP_STEPS = 10


def small_cnn(n_classes, batch_norm):
    layers = []
    for before, after in WIDTHS:
        convolution = nn.Conv2d(before, after, 3, padding=1, bias=not batch_norm)
        if batch_norm:  # In the order of ssbench's small-cnn.
            layers += [convolution, nn.MaxPool2d(2), nn.BatchNorm2d(after), nn.ReLU()]
        else:
            layers += [convolution, nn.ReLU(), nn.MaxPool2d(2)]
    head = [nn.Flatten(), nn.Linear(128 * 9, 128), nn.ReLU(), nn.Linear(128, n_classes)]
    return nn.Sequential(*layers, *head)


class Cnn(nn.Module):
    unlabelled_batch = 0

    def __init__(self, problem):
        super().__init__()
        self.net = small_cnn(problem.n_classes, batch_norm=False)

    def loss(self, x, y):
        return F.cross_entropy(self.net(x), y)


class Ladder(nn.Module):
    unlabelled_batch = 32

    def __init__(self, problem):
        super().__init__()
        classes = problem.n_classes
        convolutions = [nn.Conv2d(*widths, 3, padding=1, bias=False) for widths in WIDTHS]
        dense = [nn.Linear(128 * 9, 128, bias=False), nn.Linear(128, classes, bias=False)]
        self.layers = nn.ModuleList(convolutions + dense)
        shapes = [(32, 1, 1), (64, 1, 1), (128, 1, 1), (128,), (classes,)]
        self.beta = nn.ParameterList(torch.zeros(shape) for shape in shapes)
        self.gamma = nn.Parameter(torch.ones(classes))
        self.a = nn.ParameterList(torch.full((classes,), float(k in (1, 6))) for k in range(10))

    def encode(self, x, std):
        h = x + std * torch.randn_like(x) if std else x
        for number, (layer, beta) in enumerate(zip(self.layers, self.beta, strict=True)):
            before = layer(h if number < 3 else h.flatten(1))
            z = F.batch_norm(before, None, None, training=True, eps=1e-10)
            if std:
                z = z + std * torch.randn_like(z)
            h = F.max_pool2d(F.relu(z + beta), 2) if number < 3 else F.relu(z + beta)
        return self.gamma * (z + beta), z, before

    def loss(self, x, y, unlabelled):
        logits, noisy, _ = self.encode(unlabelled, 0.05)
        _, clean, before = self.encode(unlabelled, 0)
        u, a = F.batch_norm(logits.softmax(1), None, None, training=True, eps=1e-10), self.a
        m = a[0] * torch.sigmoid(a[1] * u + a[2]) + a[3] * u + a[4]
        v = a[5] * torch.sigmoid(a[6] * u + a[7]) + a[8] * u + a[9]
        spread = (before.var(0, correction=0) + 1e-10).sqrt()
        estimate = ((noisy - m) * v + m - before.mean(0)) / spread
        return F.cross_entropy(self.encode(x, 0.05)[0], y) + 0.1 * F.mse_loss(estimate, clean)


class FixMatch(nn.Module):
    """One pass over all three batches, as in the paper. It borrows ssbench's batched views."""

    unlabelled_batch = 96

    def __init__(self, problem):
        super().__init__()
        self.net = small_cnn(problem.n_classes, batch_norm=True)
        self.weak, self.strong = Augmentation().weak(problem), Augmentation().strong(problem)

    def loss(self, x, y, unlabelled):
        views = [self.strong(x), self.weak(unlabelled), self.strong(unlabelled)]
        labelled, weak, strong = self.net(torch.cat(views)).split([len(view) for view in views])
        confidence, guess = weak.detach().softmax(1).max(1)
        masked = F.cross_entropy(strong, guess, reduction="none") * (confidence >= 0.95)
        return F.cross_entropy(labelled, y) + masked.mean()


MODELS = {"cnn": Cnn, "ladder": Ladder, "fixmatch": FixMatch}


def from_a_data_loader(tensors, size, device):
    loader = DataLoader(TensorDataset(*tensors), size, shuffle=True, drop_last=True)
    while True:
        for batch in loader:
            yield [tensor.to(device) for tensor in batch]


def from_the_device(tensors, size, device):
    tensors = [tensor.to(device) for tensor in tensors]
    while True:
        rows = torch.randint(len(tensors[0]), (size,), device=device)
        yield [tensor[rows] for tensor in tensors]


def seconds_a_step(method, data, labelled_rows, device, batches, steps):
    images = torch.from_numpy(data.array("train_inputs") / np.float32(255))
    labels = torch.tensor(data.array("train_labels"))
    model = MODELS[method](data.problem).to(device)
    optimiser = torch.optim.Adam(model.parameters(), 1e-3)
    streams = [batches([images[labelled_rows], labels[labelled_rows]], 32, device)]
    if model.unlabelled_batch:
        streams.append(batches([images], model.unlabelled_batch, device))

    def train(count):
        for parts in islice(zip(*streams, strict=True), count):
            optimiser.zero_grad()
            loss = model.loss(*(tensor for part in parts for tensor in part))
            loss.backward()
            optimiser.step()
        assert loss.isfinite()  # On a GPU, this also waits for the last step.

    train(WARM_UP_STEPS)
    started = perf_counter()
    train(steps)
    return (perf_counter() - started) / steps
