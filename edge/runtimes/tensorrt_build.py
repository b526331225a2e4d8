"""The process that builds a TensorRT engine: an ONNX graph on standard input, to a named file."""

import sys
from pathlib import Path

import tensorrt

from edge.core.atomic import write_atomically

LOGGER = tensorrt.Logger(tensorrt.Logger.ERROR)

_WORKSPACE_BYTES = 256 * 2**20  # a Jetson's GPU shares the system's memory


def build(graph: bytes) -> bytes:
    builder = tensorrt.Builder(LOGGER)
    # The graph's Q/DQ pairs say what is int8. Version 11 knows no other way, and may drop the flag.
    strongly_typed = getattr(tensorrt.NetworkDefinitionCreationFlag, "STRONGLY_TYPED", None)
    network = builder.create_network(0 if strongly_typed is None else 1 << int(strongly_typed))
    parser = tensorrt.OnnxParser(network, LOGGER)
    if not parser.parse(graph):
        errors = (str(parser.get_error(index)) for index in range(parser.num_errors))
        sys.exit(" ".join("; ".join(errors).split()))
    config = builder.create_builder_config()
    config.set_memory_pool_limit(tensorrt.MemoryPoolType.WORKSPACE, _WORKSPACE_BYTES)
    if (engine := builder.build_serialized_network(network, config)) is None:
        sys.exit("the builder gave up")
    return bytes(engine)


if __name__ == "__main__":
    write_atomically(Path(sys.argv[1]), build(sys.stdin.buffer.read()))
