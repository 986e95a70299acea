"""Rules on the files in models/."""

import hashlib

import numpy as np
import safetensors.numpy

from fedorbit.names import GROUND

from .findings import Findings, Place
from .folder import Run


def check_models(run: Run, found: Findings) -> None:
    if not run.is_finished and run.claims.model_hash is None:
        return
    digest = hashlib.sha256()
    for stem in [*(f"orbit-{index}" for index in range(len(run.clients))), GROUND]:
        file = f"models/{stem}.safetensors"
        found.checked.update(("model_hash", "finite"))
        try:
            tensors = safetensors.numpy.load((run.folder / file).read_bytes())
        except (OSError, KeyError, safetensors.SafetensorError) as error:
            found.blame("model_hash", Place(file), f"cannot be read: {error}")
            return
        for name, tensor in sorted(tensors.items()):
            digest.update(tensor.tobytes())
            if not np.isfinite(tensor).all():
                found.blame("finite", Place(file), f"{name!r} holds NaN or infinity")
    if digest.hexdigest() != run.claims.model_hash:
        message = f"model_hash is {run.claims.model_hash}, but models/ gives {digest.hexdigest()}"
        found.blame("model_hash", Place("summary.json"), message)
