"""Loading pretrained tensors into a model, by name and shape."""

import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import nn

from fedorbit.errors import InputError, some_of
from fedorbit.training.model import layout_of
from fedorbit.training.pretrained import weights_file

_NAMES_LISTED = 6


def load_start_weights(model: nn.Module, weights: str) -> list[str]:
    """Returns lines that name whatever did not match."""
    try:
        given = safetensors.torch.load_file(weights_file(weights))
    except (SafetensorError, OSError) as error:
        raise InputError(f"model.weights: cannot read {weights} as safetensors: {error}") from error
    layout, state = layout_of(model), model.state_dict()
    own = [*layout.sent, *layout.frozen]
    named = {layout.first_names.get(name, name): tensor for name, tensor in given.items()}
    fitting = [name for name in own if name in named and named[name].shape == state[name].shape]
    if not fitting:
        raise InputError(
            f"model.weights: no tensor of {weights} fits the model; it has names such as"
            f" {some_of(list(given), 3)}, and the model has {some_of(own, 3)}"
        )
    with torch.no_grad():
        for name in fitting:
            state[name].copy_(named[name])
    if broken := [
        name for name in fitting if name in layout.sent and not state[name].isfinite().all()
    ]:
        raise InputError(f"model.weights: {broken[0]} of {weights} holds NaN or infinity")
    shapes = {
        name: (tuple(named[name].shape), tuple(state[name].shape)) for name in own if name in named
    }
    unmatched = {
        "Not loaded, for their shapes": [
            f"{name} ({theirs}, not {ours})"
            for name, (theirs, ours) in shapes.items()
            if theirs != ours
        ],
        "Not in the file": [name for name in own if name not in named],
        "Not in the model": [name for name in named if name not in state],
        "Frozen, though not loaded": sorted(set(layout.frozen) - set(fitting)),
    }
    lines = [f"Loaded {len(fitting)} of the model's {len(own)} tensors from {weights}."]
    return lines + [f"{why}: {some_of(n, _NAMES_LISTED)}." for why, n in unmatched.items() if n]
