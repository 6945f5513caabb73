"""Ridge regression from running sums, for the closed-form head and the labeller."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

BLOCK = 512
LEAST_RESPONSE = 1e-12


@dataclass
class Sums:
    """Sums over the cells of the feature grids, in float64. Feature 0 is the constant 1.

    Attributes:
        gram: ``(D + 1, D + 1)``, on and above the diagonal. Its first row is the features' sum.
        classes: ``(C, D + 1)`` features, weighted by each class's share of a cell.
    """

    gram: Tensor
    classes: Tensor

    @classmethod
    def zeros(cls, features: int, classes: int, device: torch.device | str = "cpu") -> "Sums":
        """Return the sums of no image."""
        gram = torch.zeros(features + 1, features + 1, dtype=torch.float64, device=device)
        return cls(gram, gram.new_zeros(classes, features + 1))

    def add(self, features: Tensor, shares: dict[int, Tensor], first_sight: bool) -> None:
        """Add an image.

        Args:
            features: ``(N, D)``, one row per cell.
            shares: By channel, the class's ``(N,)`` share of each cell. Give each class only once.
            first_sight: Whether to add the image to the Gram matrix too.
        """
        dtype = torch.promote_types(features.dtype, torch.float32)
        rows = F.pad(features.to(dtype), (1, 0), value=1)
        for channel, share in shares.items():
            self.classes[channel] += share.to(rows.dtype) @ rows
        for start in range(0, len(self.gram), BLOCK) if first_sight else ():
            block = slice(start, start + BLOCK)
            self.gram[block, start:] += rows[:, block].T @ rows[:, start:]

    def solve(self, ridge: float, balance: float, background_scale: float | None) -> Tensor:
        """Return ``(C, D + 1)`` biases and weights.

        Args:
            ridge: The penalty per cell.
            balance: Each score is divided by its mean on the class's own pixels, to this power.
            background_scale: A factor for channel 0, which is then whatever no class claims.
                None if there is no background.
        """
        targets, cells = self.classes.clone(), self.gram[0, 0]
        if background_scale is not None:
            targets[0] = self.gram[0] - targets[1:].sum(0)
        system = self.gram.clone()
        system.diagonal().add_(ridge * cells.clamp_min(1))
        # With upper=True, only the triangle that was summed is read.
        factor = torch.linalg.cholesky(system, upper=True)
        weights = torch.cholesky_solve(targets.T, factor, upper=True).T
        responses = (weights * targets).sum(1) / targets[:, 0].clamp_min(LEAST_RESPONSE)
        weights /= responses.clamp_min(LEAST_RESPONSE)[:, None] ** balance
        weights[0] *= 1 if background_scale is None else background_scale
        return weights
