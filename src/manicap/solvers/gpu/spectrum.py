"""Eigenvalues of many symmetric matrices."""

import numpy as np
import torch
from torch import Tensor

from manicap.tensors import to_host


def leading_axes(matrices: Tensor, count: int) -> Tensor:
    return torch.linalg.eigh(matrices).eigenvectors[..., -count:].mT


def eigenvalues(matrices: Tensor, n_jobs: int | None) -> np.ndarray:
    return to_host(torch.linalg.eigvalsh(matrices.double()))
