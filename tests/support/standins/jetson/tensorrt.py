"""A strict stand-in for TensorRT, with only the calls that 10.3 and 11 share.

It refuses the graphs that TensorRT refuses, and computes the others node by node on the CPU.
$TENSORRT is its version, and $BUILDS a file that gains a line for each engine built.
"""

import os
import time
from enum import Enum, IntEnum

import numpy as np
import onnx
import onnxruntime
from cuda import cudart

__version__ = os.environ["TENSORRT"]

NetworkDefinitionCreationFlag = IntEnum("NetworkDefinitionCreationFlag", {"STRONGLY_TYPED": 1})
MemoryPoolType = Enum("MemoryPoolType", "WORKSPACE")
TensorIOMode = Enum("TensorIOMode", "NONE INPUT OUTPUT")
DataType = Enum("DataType", "FLOAT")

_UNSUPPORTED = {"QLinearConv", "QLinearMatMul", "ConvInteger", "MatMulInteger"}


def nptype(dtype):
    return {DataType.FLOAT: np.float32}[dtype]


def breaches(model):
    """The rules for a quantized graph that `model` breaks."""
    graph = model.graph
    constants = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    quantized = {n.output[0]: n.input[0] for n in graph.node if n.op_type == "QuantizeLinear"}
    if not all(o.domain == "" and 9 <= o.version <= 20 for o in model.opset_import):
        yield "only opsets 9 to 20 of the standard domain"
    for end in (*graph.input, *graph.output):
        if end.type.tensor_type.elem_type != onnx.TensorProto.FLOAT:
            yield f"{end.name} is not float"
    for node in graph.node:
        if node.domain or node.op_type in {*_UNSUPPORTED, "DynamicQuantizeLinear"}:
            yield f"{node.op_type} is not supported"
        if node.op_type in ("QuantizeLinear", "DequantizeLinear"):
            source, scale, zero = node.input[0], *map(constants.get, [*node.input, ""][1:3])
            if zero is None or zero.dtype != np.int8 or zero.any():
                yield f"{node.name}: the zero point must be an int8 0"
            if scale is None or not (scale > 0).all():
                yield f"{node.name}: the scale must be a positive constant"
            elif scale.size > 1 and quantized.get(source, source) not in constants:
                yield f"{node.name}: only weights have a scale for each channel"
            if node.op_type == "DequantizeLinear" and source not in quantized:
                yield f"{node.name}: only activation types allowed as input to this layer"


class Logger:
    __slots__ = ()
    ERROR = 1

    def __init__(self, severity):
        assert severity == self.ERROR


class _Network:
    __slots__ = ("model",)


class _Config:
    __slots__ = ("workspace",)

    def set_memory_pool_limit(self, pool, size):
        assert pool is MemoryPoolType.WORKSPACE
        self.workspace = size


class Builder:
    def __init__(self, logger):
        assert isinstance(logger, Logger)

    def create_network(self, flags):
        typed = 1 << NetworkDefinitionCreationFlag.STRONGLY_TYPED
        assert flags == typed, "without it, version 10 needs a builder flag that 11 lacks"
        return _Network()

    def create_builder_config(self):
        return _Config()

    def build_serialized_network(self, network, config):
        assert config.workspace > 0
        if os.environ.get("BUILDER") == "hangs":
            time.sleep(600)
        (source,) = network.model.graph.input
        if not all(side.dim_value for side in source.type.tensor_type.shape.dim):
            return None  # it has no optimisation profile
        with open(os.environ["BUILDS"], "a") as builds:
            print(os.getpid(), file=builds)
        return memoryview(_stamp() + network.model.SerializeToString())


class OnnxParser:
    def __init__(self, network, logger):
        assert isinstance(logger, Logger)
        self._network, self._errors = network, []

    def parse(self, content):
        model = onnx.load_from_string(content)
        self._errors = list(breaches(model))
        if not self._errors:
            self._network.model = model
        return not self._errors

    @property
    def num_errors(self):
        return len(self._errors)

    def get_error(self, index):
        return self._errors[index]


class Runtime:
    def __init__(self, logger):
        assert isinstance(logger, Logger)

    def deserialize_cuda_engine(self, content):
        return _Engine(content.removeprefix(_stamp())) if content.startswith(_stamp()) else None


class _Engine:
    num_io_tensors = 2

    def __init__(self, graph):
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        self._session = onnxruntime.InferenceSession(graph, options)
        (source,), (result,) = self._session.get_inputs(), self._session.get_outputs()
        (answer,) = self._session.run(None, {source.name: np.ones(source.shape, np.float32)})
        self._shapes = {result.name: answer.shape, source.name: source.shape}
        self._input, self._output = source.name, result.name

    def get_tensor_name(self, index):
        return list(self._shapes)[index]  # nothing promises that the input comes first

    def get_tensor_mode(self, name):
        return {self._input: TensorIOMode.INPUT, self._output: TensorIOMode.OUTPUT}[name]

    def get_tensor_shape(self, name):
        return iter(self._shapes[name])

    def get_tensor_dtype(self, name):
        assert name in self._shapes
        return DataType.FLOAT

    def create_execution_context(self):
        return _Context(self)


class _Context:
    def __init__(self, engine):
        self._engine, self._buffers = engine, {}

    def set_tensor_address(self, name, pointer):
        self._buffers[name] = np.frombuffer(cudart.memory[pointer], np.float32).reshape(
            self._engine._shapes[name]
        )
        return True

    def execute_async_v3(self, *, stream_handle):
        engine, buffers = self._engine, self._buffers

        def compute():
            feed = {engine._input: buffers[engine._input]}
            buffers[engine._output][...] = engine._session.run(None, feed)[0]

        cudart.streams[stream_handle].append(compute)
        return len(buffers) == engine.num_io_tensors


def _stamp():
    return __version__.encode() + cudart.gpu_name()
