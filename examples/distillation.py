"""A loss of one's own: satellites keep to what the downloaded model says of the wrong classes.

This is not-true distillation (Lee et al., 2022). It is for classification.

fedorbit run --set strategy.name=examples/distillation.py --set rounds=20
"""

from pydantic import Field
from torch import Tensor
from torch.nn.functional import kl_div, one_hot

from fedorbit.state import State
from fedorbit.strategies.fedavg import FedAvg
from fedorbit.training.learner import Learner
from fedorbit.training.loss import Step


class NotTrueDistillation(FedAvg):
    class Settings(FedAvg.Settings):
        weight: float = Field(1.0, ge=0)
        """Of the distillation, beside the task's own loss."""

    settings: Settings

    def train(self, orbit: State, learner: Learner) -> State:
        teacher = learner.module(orbit.model)

        def loss(step: Step) -> Tensor:
            is_wrong = one_hot(step.targets, step.outputs.shape[1]) == 0
            ours, theirs = (
                logits[is_wrong].view(len(logits), -1).log_softmax(dim=1)
                for logits in (step.outputs, teacher(step.images))
            )
            apart = kl_div(ours, theirs, reduction="batchmean", log_target=True)
            return step.task_loss + self.settings.weight * apart

        return State(learner.fit(orbit.model, loss=loss))
