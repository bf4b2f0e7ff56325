"""Finding, reading and strictly loading pretrained weights."""

import argparse
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import huggingface_hub
import safetensors.torch
import torch
from huggingface_hub.errors import EntryNotFoundError
from timm.models import adapt_input_conv
from torch import Tensor, nn

from landslip.errors import ModelError

Pretrained = bool | str
"""False: a random start. True: the official weights. A string: a local file or folder."""

USUAL_FILES = ("model.safetensors", "pytorch_model.bin")


class Publication(NamedTuple):
    """Where an encoder's official weights are, and how their file is laid out."""

    repository: str
    files: Sequence[str]
    """Names to try, in order."""

    first_conv: str
    """Our key for the kernel that sees the bands."""

    published_key: Callable[[str], str]
    """From one of our keys to the file's."""

    spare: Callable[[str], object]
    """True of the file's keys that have no place in our encoder, such as the classifier's."""


def renamed(key: str, rules: Sequence[tuple[str, str]]) -> str:
    """A key after each regular expression in turn has been replaced."""
    for pattern, replacement in rules:
        key = re.sub(pattern, replacement, key)
    return key


def load_pretrained(encoder: nn.Module, publication: Publication, pretrained: Pretrained) -> None:
    """Fill every weight of the encoder, or raise: a partly random start would go unnoticed."""
    if pretrained is False:
        return
    file = _download(publication) if pretrained is True else _locate(pretrained, publication)
    given = {
        key: tensor
        for key, tensor in _read(file).items()
        if _is_weight(key) and not publication.spare(key)
    }
    ours = {key: tensor for key, tensor in encoder.state_dict().items() if _is_weight(key)}
    wanted = {publication.published_key(key): tensor for key, tensor in ours.items()}

    first = publication.published_key(publication.first_conv)
    if first in given and given[first].ndim == 4 and given[first].shape[1] == 3:
        given[first] = adapt_input_conv(wanted[first].shape[1], given[first])

    if faults := _faults(given, wanted):
        raise _unusable(f"{file} does not have the layout of {publication.repository}: {faults}")
    for key, tensor in wanted.items():
        tensor.copy_(given[key])  # a state dict shares its storage with the module


def _is_weight(key: str) -> bool:
    """BatchNorm's step counter changes no answer, and older files lack it."""
    return not key.endswith("num_batches_tracked")


def _faults(given: dict[str, Tensor], wanted: dict[str, Tensor]) -> str:
    kinds = {
        "missing": [key for key in wanted if key not in given],
        "unexpected": [key for key in given if key not in wanted],
        "of another shape": [
            f"{key}, {tuple(given[key].shape)} for {tuple(tensor.shape)}"
            for key, tensor in wanted.items()
            if key in given and given[key].shape != tensor.shape
        ],
    }
    return "; ".join(
        f"{len(keys)} {kind} (first {keys[0]})" for kind, keys in kinds.items() if keys
    )


def _download(publication: Publication) -> Path:
    for name in publication.files:
        try:
            return Path(huggingface_hub.hf_hub_download(publication.repository, name))
        except Exception as error:  # the client lets through whatever its HTTP library raises
            if not isinstance(error, EntryNotFoundError) or name == publication.files[-1]:
                raise _unusable(
                    f"{publication.repository} cannot be downloaded from Hugging Face "
                    f"({_summary(error)})"
                ) from error
    raise AssertionError("a publication names at least one file")


def _locate(source: str, publication: Publication) -> Path:
    path = Path(source).expanduser()
    if path.is_file():
        return path
    if not source or not path.is_dir():
        raise _unusable(f"There is no file or folder {source!r} to take pretrained weights from")
    names = list(dict.fromkeys([*publication.files, *USUAL_FILES]))
    for name in names:
        if (path / name).is_file():
            return path / name
    raise _unusable(f"{path} holds none of {', '.join(names)}")


def _read(file: Path) -> dict[str, Tensor]:
    content: Any
    try:
        if file.suffix == ".safetensors":
            content = safetensors.torch.load_file(file)
        else:
            # Training scripts keep their arguments beside the weights. A Namespace runs no code.
            with torch.serialization.safe_globals([argparse.Namespace]):
                content = torch.load(file, "cpu", weights_only=True)
    except Exception as error:  # unpickling a damaged file can raise nearly anything
        # PyTorch's own message is left out, since it advises turning off the safe loader.
        cause = error.strerror if isinstance(error, OSError) else None
        raise _unusable(
            f"{file} cannot be read as safetensors, or as a PyTorch file of plain tensors "
            f"({cause or type(error).__name__})"
        ) from error
    if isinstance(content, dict):
        content = content.get("state_dict", content)
    if not isinstance(content, dict) or not all(
        isinstance(key, str) and isinstance(value, Tensor) for key, value in content.items()
    ):
        raise _unusable(f"{file} does not hold named tensors, at its top or under 'state_dict'")
    return content


def _summary(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")


def _unusable(cause: str) -> ModelError:
    return ModelError(
        f"{cause}. Give a copy of the official weights with --set pretrained=FILE, "
        "or start from random weights with --no-pretrained."
    )
