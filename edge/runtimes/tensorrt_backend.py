"""TensorRT on a Jetson's GPU, through the calls that versions 10.3 and 11 share."""

import hashlib
import subprocess
import sys
import threading
import weakref
from pathlib import Path
from typing import Any

import numpy as np
import tensorrt
from numpy.typing import NDArray

from edge.core.errors import DeviceError
from edge.runtimes import tensorrt_build
from edge.runtimes.backend import Run

try:
    from cuda.bindings import runtime as cudart
except ImportError:
    from cuda import cudart

BUILD_S = 600


def open_graph(content: bytes, *, threads: int, cache_dir: Path | None) -> Run:
    """An engine is tied to its graph, TensorRT's version and the GPU, so it is built here."""
    if cache_dir is None:
        raise DeviceError("only a unit keeps the engine, which takes minutes to build")
    gpu = _cuda(cudart.cudaGetDeviceProperties(0))
    key = hashlib.sha256(content + repr((tensorrt.__version__, gpu.name)).encode())
    path = cache_dir / f"{key.hexdigest()[:32]}.engine"
    runtime = tensorrt.Runtime(tensorrt_build.LOGGER)
    engine = runtime.deserialize_cuda_engine(path.read_bytes()) if path.exists() else None
    if engine is None:
        _build(content, path)
        engine = runtime.deserialize_cuda_engine(path.read_bytes())
    if engine is None:
        raise DeviceError("TensorRT cannot load the engine that it built")
    return _Engine(runtime, engine).run


def _build(content: bytes, path: Path) -> None:
    """In a child process: the builder may hang, and never gives its memory back."""
    command = [sys.executable, "-m", tensorrt_build.__name__, str(path)]
    try:
        done = subprocess.run(command, input=content, capture_output=True, timeout=BUILD_S)
    except subprocess.TimeoutExpired as error:
        raise DeviceError(f"no engine was built within {BUILD_S} s") from error
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise DeviceError(f"no engine was built: {said or f'status {done.returncode}'}")


class _Engine:
    """One row at a time, since a fixed batch needs no optimisation profile."""

    def __init__(self, runtime: Any, engine: Any) -> None:
        self._owners = runtime, engine  # both must outlive the context
        self._context = engine.create_execution_context()
        if self._context is None:
            raise DeviceError("the GPU has no room for the engine")
        self._lock = threading.Lock()
        self._stream = _cuda(cudart.cudaStreamCreate())
        weakref.finalize(self, cudart.cudaStreamDestroy, self._stream)
        buffers = {}
        for name in map(engine.get_tensor_name, range(engine.num_io_tensors)):
            dtype = tensorrt.nptype(engine.get_tensor_dtype(name))
            host = np.empty(tuple(engine.get_tensor_shape(name)), dtype)
            pointer = int(_cuda(cudart.cudaMalloc(host.nbytes)))
            weakref.finalize(self, cudart.cudaFree, pointer)
            self._context.set_tensor_address(name, pointer)
            buffers[engine.get_tensor_mode(name) == tensorrt.TensorIOMode.INPUT] = host, pointer
        self._input, self._output = buffers[True], buffers[False]

    def run(self, rows: NDArray[Any]) -> NDArray[np.float32]:
        (row, gpu_row), (answer, gpu_answer) = self._input, self._output
        kind, stream = cudart.cudaMemcpyKind, self._stream
        upload = gpu_row, row.ctypes.data, row.nbytes, kind.cudaMemcpyHostToDevice
        download = answer.ctypes.data, gpu_answer, answer.nbytes, kind.cudaMemcpyDeviceToHost
        answers = np.empty((len(rows), answer.shape[1]), np.float32)
        with self._lock:
            for index in range(len(rows)):
                row[0] = rows[index]
                _cuda(cudart.cudaMemcpyAsync(*upload, stream))
                if not self._context.execute_async_v3(stream_handle=int(stream)):
                    raise DeviceError("TensorRT failed to run the engine")
                _cuda(cudart.cudaMemcpyAsync(*download, stream))
                _cuda(cudart.cudaStreamSynchronize(stream))
                answers[index] = answer[0]
        return answers


def _cuda(reply: tuple[Any, ...]) -> Any:
    """Each CUDA call returns an error code, then its result if it has one."""
    if reply[0] != cudart.cudaError_t.cudaSuccess:
        raise DeviceError(f"CUDA failed with {reply[0]!r}")
    return reply[-1]
