"""semilearn 0.3.2's FixMatch on the same network and batches, made to run on a CPU."""

import sys
from time import perf_counter
from unittest.mock import MagicMock

import numpy as np
import torch
from torch import nn

from benchmarks.plain_loops import WARM_UP_STEPS, small_cnn

# It imports these for text, audio and experiment tracking, none of which is used here.
UNUSED = ["aim", "wandb", "torchaudio", "torch.utils.tensorboard", "transformers"] + [
    f"transformers.{part}" for part in ("data", "file_utils", "tokenization_utils_base")
]


class Net(nn.Module):
    def __init__(self, num_classes, **options):
        super().__init__()
        self.layers = small_cnn(num_classes, batch_norm=True)

    def forward(self, images):
        logits = self.layers(images)
        return {"logits": logits, "feat": logits}


def seconds_a_step(data, labelled_rows, steps, monkeypatch):
    for name in UNUSED:
        monkeypatch.setitem(sys.modules, name, MagicMock())
    import semilearn
    from semilearn.datasets.augmentation import RandAugment
    from torchvision import transforms

    monkeypatch.setattr(torch.Tensor, "cuda", lambda tensor, *device: tensor)
    monkeypatch.setattr("semilearn.lighting.config.get_port", lambda: 0)
    total = WARM_UP_STEPS + steps
    config = semilearn.get_config(
        {"algorithm": "fixmatch", "dataset": "none", "net": "small", "distributed": False}
        | {"num_classes": data.problem.n_classes, "num_train_iter": total, "epoch": 1}
        | {"batch_size": 32, "uratio": 3, "optim": "SGD", "use_cat": True, "amp": False}
    )
    algorithm = semilearn.get_algorithm(config, Net, tb_log=None, logger=None)
    # Its timers need CUDA. Leaving out its scoring, saving and logging too only flatters it.
    unwanted = ("TimerHook", "EvaluationHook", "CheckpointHook", "LoggingHook")
    algorithm._hooks = [hook for hook in algorithm._hooks if type(hook).__name__ not in unwanted]
    times = []
    clock = semilearn.core.hooks.Hook()
    clock.after_train_step = lambda algorithm: times.append(perf_counter())
    algorithm.register_hook(clock, "Clock", "LOWEST")

    crop = transforms.RandomCrop(28, padding=3, padding_mode="reflect")
    weak = transforms.Compose([crop, transforms.ToTensor()])
    in_colour = [lambda image: image.convert("RGB"), RandAugment(3, 5), transforms.Grayscale()]
    strong = transforms.Compose([crop, *in_colour, transforms.ToTensor()])
    images, labels = np.array(data.array("train_inputs")[:, 0]), data.array("train_labels")
    labelled = semilearn.BasicDataset(
        "fixmatch", images[labelled_rows], labels[labelled_rows], transform=weak
    )
    pool = semilearn.BasicDataset("fixmatch", images, None, None, weak, True, strong)
    algorithm.loader_dict = {
        "train_lb": semilearn.get_data_loader(config, labelled, 32, num_workers=1),
        "train_ulb": semilearn.get_data_loader(config, pool, 96, num_workers=2),
    }
    algorithm.train()
    return (times[-1] - times[WARM_UP_STEPS - 1]) / steps
