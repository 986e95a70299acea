"""`model.weights`: starting from a safetensors file, or from a model on Hugging Face."""

import hashlib
import re
from pathlib import Path

from fedorbit.errors import InputError

SUFFIX = ".safetensors"
_HUB_NAME = re.compile(r"([\w.-]+/[\w.-]+)(?:@([\w./-]+))?")
_PICKLES = (".pt", ".pth", ".bin", ".ckpt", ".pkl")


def names_weights_file(weights: str) -> bool:
    return weights.lower().endswith((SUFFIX, *_PICKLES))


def weights_file(weights: str) -> Path:
    """Downloaded, if it is not in Hugging Face's own cache yet."""
    if weights.lower().endswith(_PICKLES):
        raise InputError(
            f"model.weights: {weights} is a pickle, which can run code; save it with"
            " safetensors.torch.save_file(model.state_dict(), 'start.safetensors')"
        )
    if names_weights_file(weights):
        if not Path(weights).is_file():
            raise InputError(f"model.weights: there is no file {weights}")
        return Path(weights)
    if not (found := _HUB_NAME.fullmatch(weights)):
        raise InputError(
            f"model.weights: {weights!r} is no {SUFFIX} file, or name like timm/resnet18.a1_in1k"
        )
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(found[1], f"model{SUFFIX}", revision=found[2]))
    except Exception as error:  # Its HTTP library's errors come through as they are.
        raise InputError(
            f"model.weights: cannot fetch model{SUFFIX} of {weights} from Hugging Face"
            f" ({str(error).strip().splitlines()[0]}); check the name, or give a downloaded file"
        ) from error


def weights_digest(weights: str) -> str:
    with weights_file(weights).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
