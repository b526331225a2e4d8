"""CUDA's runtime calls on a simulated GPU. Nothing queued happens until it is awaited."""

import ctypes
import itertools
import os
from enum import IntEnum
from types import SimpleNamespace

cudaError_t = IntEnum("cudaError_t", {"cudaSuccess": 0, "cudaErrorNoDevice": 100})
cudaMemcpyKind = IntEnum(
    "cudaMemcpyKind", {"cudaMemcpyHostToDevice": 1, "cudaMemcpyDeviceToHost": 2}
)

OK = cudaError_t.cudaSuccess
memory, streams = {}, {}
_handles = itertools.count(4096, 4096)


def gpu_name():
    return os.environ.get("GPU", "Orin").encode()


def cudaGetDeviceProperties(device):
    assert device == 0
    return (OK, SimpleNamespace(name=gpu_name())) if gpu_name() else (cudaError_t(100), None)


def cudaStreamCreate():
    streams[stream := next(_handles)] = []
    return OK, stream


def cudaStreamSynchronize(stream):
    while streams[stream]:
        streams[stream].pop(0)()
    return (OK,)


def cudaStreamDestroy(stream):
    del streams[stream]
    return (OK,)


def cudaMalloc(size):
    memory[pointer := next(_handles)] = bytearray(b"\xff" * size)
    return OK, pointer


def cudaFree(pointer):
    del memory[pointer]
    return (OK,)


def cudaMemcpyAsync(target, source, size, kind, stream):
    upwards = kind is cudaMemcpyKind.cudaMemcpyHostToDevice
    buffer = memory[target if upwards else source]
    assert size == len(buffer)

    def copy():
        if upwards:
            buffer[:] = ctypes.string_at(source, size)
        else:
            ctypes.memmove(target, bytes(buffer), size)

    streams[stream].append(copy)
    return (OK,)
