"""Five micrographs in memory to a sample's decision, beside stock networks and runtimes.

Run: python -m benchmarks.micrographs_speed [THREADS]
We are timed from colour frames to the verdict, on one thread. The peers get THREADS (default 1),
and are timed on their networks alone, given ready gray crops.
"""

import sys
import timeit
from functools import partial

import cv2
import numpy as np
import torch

from edge.core.bundle import load_bundle
from edge.core.reading import Sample
from edge.screening.assay import Assay
from edge.screening.screener import Screener
from edge.sim.micrograph import micrograph
from edge.sim.milk import Milk
from edge.vision.fields import prepare_field
from quantize.export.int8 import to_int8
from quantize.export.network import to_onnx


def best_ms(work, repeats):
    work()
    return 1e3 * min(timeit.repeat(work, number=1, repeat=repeats))


def stock(name, channels):
    import timm

    return timm.create_model(name, num_classes=4, in_chans=channels).eval()


def in_torch(name, crops, threads):
    """As the paper has it: the gray crop in all three channels."""
    torch.set_num_threads(threads)
    network = torch.inference_mode()(stock(name, 3).forward)
    rows = torch.from_numpy(crops).repeat(1, 3, 1, 1)
    return lambda: [network(row[None]) for row in rows]


def in_openvino(name, crops, threads, *, int8):
    # Only the runtime: importing the package whole would load its converter's usage reporting.
    sys.modules["openvino.tools.ovc"] = None
    import openvino

    graph = to_onnx(stock(name, 1), crops)
    graph = to_int8(graph, crops[:1]) if int8 else graph
    core = openvino.Core()
    model = core.read_model(graph)
    model.reshape([1, *crops.shape[1:]])
    options = {"INFERENCE_NUM_THREADS": threads, "PERFORMANCE_HINT": "LATENCY"}
    request = core.compile_model(model, "CPU", options).create_infer_request()
    return lambda: [request.infer(row[None], share_inputs=True) for row in crops]


def main(threads="1"):
    cv2.setNumThreads(1)
    rng, assay = np.random.default_rng(0), Assay(load_bundle("demo-micrographs"))
    sample = Sample("one", [micrograph(Milk(), rng) for _ in range(5)])
    ours = partial(Screener([assay]).screen, sample)
    assert ours().findings
    crops = np.stack([prepare_field(field, assay.manifest.input) for field in sample.readings])
    crops = (crops.astype(np.float32) - 128) / 28
    peers = [
        ("Xception, PyTorch", partial(in_torch, "legacy_xception"), 2, 100),
        ("ResNet-18, OpenVINO int8", partial(in_openvino, "resnet18", int8=True), 10, 5),
        (
            "MobileNetV3-small, OpenVINO",
            partial(in_openvino, "mobilenetv3_small_100", int8=False),
            50,
            2,
        ),
    ]
    print(f"Five simulated 608 px frames; our graph is {assay.runner.graph.file}")
    for name, make, repeats, target in peers:
        theirs, own = best_ms(make(crops, int(threads)), repeats), best_ms(ours, 200)
        print(
            f"{name:28} {theirs:7.1f} ms, ours {own:.2f} ms: {theirs / own:.1f}x (target {target}x)"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
