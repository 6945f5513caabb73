"""Sample order and augmentation as pure functions of seed, epoch and position."""

import math
import random
from collections.abc import Iterator
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import torch
from mmengine.dist import get_dist_info
from mmengine.registry import DATA_SAMPLERS
from torch.utils.data import Sampler


class Draw(NamedTuple):
    """An image, and the seed of its augmentation."""

    image: int
    seed: int

    def seed_augmentation(self) -> None:
        """Seed the global generators, which stock transforms draw from."""
        random.seed(self.seed)
        np.random.seed(self.seed)
        torch.default_generator.manual_seed(self.seed)


def derive_seed(*parts: int) -> int:
    """Mix whole numbers into an unrelated 32-bit seed."""
    return int(np.random.SeedSequence(parts).generate_state(1)[0])


def shares(total_batch: int, processes: int, passes: int = 1) -> list[int]:
    """Return each process's images per update: a multiple of ``passes``, and as even as can be.

    A batch that is too small to go round is repeated whole, which leaves its gradient the same.
    """
    units = total_batch // passes
    units *= math.ceil(processes / units)
    return [passes * len(range(rank, units, processes)) for rank in range(processes)]


@DATA_SAMPLERS.register_module()
class StepSampler(Sampler[Draw]):
    """Yields this process's share of each total batch, epoch after epoch without end.

    The stream does not stop between epochs, so workers keep prefetching across them.
    Each epoch drops its incomplete last batch.

    Args:
        dataset: The training images. Fewer than one batch are repeated to fill one. If it has
            ``weights``, each epoch shows the images in those proportions.
        total_batch: Images per update, over all processes.
        seed: The step's seed.
        shuffle: Whether each epoch has its own order.
        by_shape: Batch tall and wide images apart, to save padding. One batch may be mixed.
        passes: Gradient accumulation passes per update.
        repeats: How often an epoch shows each image, as with ``RepeatDataset``.

    Attributes:
        weight: This process's batch size divided by the mean over all processes.
    """

    def __init__(
        self,
        dataset: Any,
        total_batch: int,
        seed: int,
        shuffle: bool = True,
        by_shape: bool = False,
        passes: int = 1,
        repeats: int = 1,
    ) -> None:
        self.images, self.draws = len(dataset), len(dataset) * repeats
        infos = map(dataset.get_data_info, range(self.images)) if by_shape else ()
        self.tall = np.array([info["height"] > info["width"] for info in infos])
        self.weights = getattr(dataset, "weights", None)
        self.total_batch = total_batch
        self.seed = seed
        self.shuffle = shuffle
        rank, processes = get_dist_info()
        sizes = shares(total_batch, processes, passes)
        self.own = (sum(sizes[:rank]) + np.arange(sizes[rank])) % total_batch
        self.weight = sizes[rank] * processes / sum(sizes)
        self.batches_per_epoch = max(self.draws // total_batch, 1)
        self.first_batch = 0

    def __len__(self) -> int:
        return self.batches_per_epoch * len(self.own)

    def __iter__(self) -> Iterator[Draw]:
        first_epoch, skipped = divmod(self.first_batch, self.batches_per_epoch)
        shape = (self.batches_per_epoch, self.total_batch)
        for epoch in count(first_epoch):
            generator = np.random.default_rng([self.seed, epoch])
            order = generator.permutation(self.draws) if self.shuffle else np.arange(self.draws)
            order %= self.images
            if self.weights is not None:
                # Evenly spaced draws give each image its share, to within one showing.
                edges = np.cumsum(self.weights) / np.sum(self.weights) * self.images
                order = edges[:-1].searchsorted(order + generator.random(), side="right")
            order = np.resize(order, shape)
            if self.tall.size:
                order = order.ravel()[self.tall[order.ravel()].argsort(kind="stable")]
                order = order.reshape(shape)
                order = generator.permutation(order) if self.shuffle else order
            draws = np.stack([order, generator.integers(1 << 32, size=shape)], -1)
            yield from map(Draw._make, draws[skipped:, self.own].reshape(-1, 2).tolist())
            skipped = 0
