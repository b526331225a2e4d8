"""The paper's features beside SciPy and scikit-image, and a 12-megapixel JPEG to its verdict.

Run: LACTOSCREEN_DATA=... python -m benchmarks.photos_speed
"""

import os
import tempfile
import timeit
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from edge.core.bundle import load_bundle
from edge.core.reading import Sample
from edge.files.images import read_photo
from edge.screening.assay import Assay
from edge.screening.screener import Screener
from edge.vision.paper_features import paper_features
from tests.support.command import lactoscreen
from tests.support.photo_peer import peer_features


def least_ms(*functions):
    """Taken in turns, so that a busy moment slows all alike."""
    times = [[timeit.timeit(function, number=1) for function in functions] for _ in range(15)]
    return 1e3 * np.min(times, axis=0)


def main():
    cv2.setNumThreads(1)
    dishes = Path(os.environ["LACTOSCREEN_DATA"]) / "dish-photos"
    photo = cv2.imread(str(dishes / "apr-1-30h.jpg"))
    square = photo[900:1150, 640:890].copy()
    ours, peer = least_ms(partial(paper_features, square), partial(peer_features, square))
    print(f"125 features: {ours:.2f} ms, peer {peer:.1f} ms: {peer / ours:.1f}x (target 10x)")

    with tempfile.TemporaryDirectory() as folder:
        bundle, file = Path(folder) / "age.bundle", Path(folder) / "dish.jpg"
        options = "--target", "storage_h", "--group", "dish", "--out", bundle
        lactoscreen("train", "photos", dishes / "labels.csv", *options)
        assay = Assay(load_bundle(str(bundle)))
        screener = Screener([assay], None)

        def verdict():
            outcomes = {assay: assay.measure([read_photo(file)])}
            return screener.judge(Sample("dish", ()), outcomes, simulated=False)

        # The published photos are half size. Grain brings a file back to what a phone writes.
        full = cv2.resize(photo, (3024, 4032), interpolation=cv2.INTER_CUBIC)
        grain = np.random.default_rng(0).integers(0, 7, (4032, 3024, 1), np.uint8)
        for pixels, quality in (full, 85), (np.minimum(full, 249) + grain, 95):
            cv2.imwrite(str(file), pixels, [cv2.IMWRITE_JPEG_QUALITY, quality])
            ours, peer = least_ms(verdict, partial(cv2.imread, str(file)))
            print(
                f"12 megapixels in {file.stat().st_size / 1e6:.1f} MB to '{verdict().verdict}':"
                f" {ours:.1f} ms, cv2.imread {peer:.1f} ms: {ours / peer:.2f} of it (target < 1.3)"
            )


if __name__ == "__main__":
    main()
