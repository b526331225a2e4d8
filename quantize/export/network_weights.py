"""A network's float weights, in a file beside its bundle. Units never get it.

`export` and `explain` rebuild the torch module from it. It holds real training inputs.
"""

import importlib
import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors
import safetensors.torch
import torch
from numpy.typing import NDArray

from edge.core.atomic import write_atomically
from edge.core.bundle import Bundle, load_bundle
from edge.core.errors import InputError

# Each has `build_network(**options)`. A file picks among these, and can name no other code.
_BUILDERS = {
    "micrographs": "quantize.micrographs.networks",
    "clusters": "quantize.spectra.clusters.network",
}
_CALIBRATION = "calibration inputs"


class Network(NamedTuple):
    """A module from a bundle's graph inputs to its outputs, and some of its training inputs."""

    module: torch.nn.Module
    calibration: NDArray[Any]


def weights_path(bundle_path: Path) -> Path:
    return bundle_path.with_suffix(".safetensors")


def save_network(
    bundle_path: Path,
    kind: str,
    options: dict[str, Any],
    module: torch.nn.Module,
    calibration: NDArray[Any],
) -> None:
    """Keep `module`, which `kind`'s `build_network(**options)` makes, beside the bundle."""
    tensors = {**module.state_dict(), _CALIBRATION: torch.tensor(calibration)}
    content = safetensors.torch.save(
        {name: tensor.cpu().contiguous() for name, tensor in tensors.items()},
        {"network": json.dumps([kind, options])},
    )
    write_atomically(weights_path(bundle_path), content)


def load_network(bundle_path: Path) -> Network:
    """Raise `InputError` unless the weights beside the bundle give its known answers."""
    path = weights_path(bundle_path)
    if not path.is_file():
        raise InputError(
            f"there is no {path}, where training writes a network's float weights; "
            "a bundle that holds no network has none, and runs as it is"
        )
    try:
        with safetensors.safe_open(path, "pt") as file:
            kind, options = json.loads(file.metadata()["network"])
        tensors = safetensors.torch.load_file(path)
        calibration = tensors.pop(_CALIBRATION).numpy()
        module = importlib.import_module(_BUILDERS[kind]).build_network(**options)
        module.load_state_dict(tensors)
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{path} does not hold a lactoscreen network: {error}") from error
    network = Network(module.eval(), calibration)
    if not _gives_known_answers(network, load_bundle(bundle_path)):
        raise InputError(
            f"{path} is from another training run than {bundle_path}; "
            "put the bundle's own beside it"
        )
    return network


def known_slack(answers: NDArray[Any]) -> NDArray[Any]:
    """By how much two float implementations of one network may differ, in each column."""
    slack: NDArray[Any] = 0.01 * np.maximum(1, np.abs(answers).max(axis=0))
    return slack


def _gives_known_answers(network: Network, bundle: Bundle) -> bool:
    inputs, answers = bundle.known()
    if inputs.shape[1:] != network.calibration.shape[1:]:
        return False
    with torch.no_grad():
        found = network.module(torch.tensor(inputs)).numpy()
    if found.shape != answers.shape:
        return False
    return bool((abs(found - answers) <= known_slack(answers)).all())
