"""What a satellite minimises."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import cross_entropy

from fedorbit.training.aids import Aids, log_shares


class Loss:
    """The mean cross-entropy, with the logit shift and label smoothing if they are on."""

    def __init__(self, aids: Aids, class_counts: NDArray[np.int64]) -> None:
        shares = torch.from_numpy(log_shares(class_counts))
        smoothing = aids.label_smoothing
        self._is_plain = not (aids.logit_shift or smoothing)
        self._shift = shares * aids.logit_shift
        self._targets = (1 - smoothing) * torch.eye(len(shares)) + smoothing * shares.exp()

    def gradients(
        self, logits: Tensor, labels: Tensor, parameters: Sequence[Tensor]
    ) -> tuple[Tensor, ...]:
        if logits.is_cuda:
            from fedorbit.kernels.cuda.batches import logit_slopes

            self._shift, self._targets = self._shift.cuda(), self._targets.cuda()
            slopes = logit_slopes(logits.detach(), labels, self._shift, self._targets)
            return torch.autograd.grad(logits, parameters, slopes, materialize_grads=True)
        if self._is_plain:
            loss = cross_entropy(logits, labels)
        else:
            loss = cross_entropy(logits + self._shift, self._targets[labels])
        return torch.autograd.grad(loss, parameters, materialize_grads=True)
