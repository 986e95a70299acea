"""What a satellite minimises."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from fedorbit.state import Array
from fedorbit.training.aids import Aids
from fedorbit.training.tasks import Task
from fedorbit.training.tasks.built_in import Classification


class Step(NamedTuple):
    """What a loss of one's own is given for each batch."""

    module: nn.Module
    images: Tensor
    targets: Tensor
    outputs: Tensor
    returned: Any
    """All that `forward` returned, with any auxiliary outputs."""
    task_loss: Tensor


OwnLoss = Callable[[Step], Tensor]


class Loss:
    """The task's, with the logit shift and label smoothing if they are on."""

    def __init__(self, task: Task, aids: Aids, prior: Array | None = None) -> None:
        """`prior` is that of the satellite's targets, which only those two aids need."""
        self._task, self._aids = task, aids
        self._prior = None if prior is None else torch.from_numpy(prior)
        self.has_kernel = type(task) is Classification
        """Whether a GPU gets its slopes from one kernel, with nothing that cannot be replayed."""

    def __call__(self, outputs: Tensor, targets: Tensor) -> Tensor:
        if self._prior is None:
            return self._task.loss(outputs, targets)
        prior = self._prior = self._prior.to(outputs.device)
        shift = (prior * self._aids.logit_shift).view(-1, *[1] * (outputs.ndim - 2))
        smoothed = self._task.smoothed(targets, prior, self._aids.label_smoothing)
        return self._task.loss(outputs + shift, smoothed)

    def on_cuda(
        self, logits: Tensor, labels: Tensor, parameters: Sequence[Tensor]
    ) -> tuple[Tensor, tuple[Tensor, ...]]:
        """The loss, and its gradients."""
        from fedorbit.kernels.cuda.batches import logit_slopes

        (shift, targets), plain = self._tables, logits.detach()
        slopes = logit_slopes(plain, labels, shift, targets)
        value = -((plain + shift).log_softmax(1) * targets[labels]).sum() / len(labels)
        return value, torch.autograd.grad(logits, parameters, slopes, materialize_grads=True)

    @cached_property
    def _tables(self) -> tuple[Tensor, Tensor]:
        """The shift, and each class's target."""
        labels = torch.arange(len(self._task.class_names))
        prior = torch.zeros(len(labels)) if self._prior is None else self._prior.cpu()
        targets = self._task.smoothed(labels, prior, self._aids.label_smoothing)
        return (prior * self._aids.logit_shift).cuda(), targets.cuda()
