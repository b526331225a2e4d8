"""Globule segmentation on measured micrographs of round particles, beside Otsu + watershed.

Run: LACTOSCREEN_DATA=... python -m benchmarks.globules
"""

import os
from pathlib import Path

import cv2
import numpy as np
from scipy import ndimage
from skimage import feature, filters, segmentation

from edge.files.images import read_image
from edge.vision.globules import find_globules


def f1_at_half(truth, found):
    """F1 of two label images. At an IoU over 0.5 an object can have only one match."""
    truth, found = (np.unique(np.append(0, x), return_inverse=True)[1][1:] for x in (truth, found))
    shared = np.zeros((truth.max() + 1, found.max() + 1))
    np.add.at(shared, (truth, found), 1)
    union = shared.sum(axis=1, keepdims=True) + shared.sum(axis=0) - shared
    return 2 * np.sum((shared > union / 2)[1:, 1:]) / (truth.max() + found.max())


def ours(pixels):
    labels = np.zeros(pixels.shape[:2], np.int32)
    for number, globule in enumerate(find_globules(pixels, 1.0), 1):
        cv2.fillPoly(labels, [np.rint(globule.outline).astype(np.int32)], number)
    return labels


def watershed(pixels, truth):
    """The peer, which is told whether the particles are light or dark."""
    gray = filters.gaussian(pixels.reshape(*truth.shape, -1).mean(axis=2), 2)
    light = gray[truth > 0].mean() > gray[truth == 0].mean()
    mask = ndimage.binary_fill_holes((gray > filters.threshold_otsu(gray)) == light)
    depth = ndimage.distance_transform_edt(mask)
    peaks = feature.peak_local_max(filters.gaussian(depth, 2), min_distance=7, exclude_border=False)
    seeds = np.zeros(truth.shape, int)
    seeds[tuple(peaks.T)] = np.arange(1, len(peaks) + 1)
    return segmentation.watershed(-depth, seeds, mask=mask)


def particles(data):
    """Each micrograph with its outlines. Settings were chosen on the first, third, fifth..."""
    for path in sorted((data / "particles/images").iterdir()):
        truth = cv2.imread(str(data / "particles/masks" / path.name), cv2.IMREAD_UNCHANGED)
        yield read_image(path), truth


def main():
    scores = np.array(
        [
            (f1_at_half(truth, ours(pixels)), f1_at_half(truth, watershed(pixels, truth)))
            for pixels, truth in particles(Path(os.environ["LACTOSCREEN_DATA"]))
        ]
    )
    print("Mean F1 at IoU 0.5 (measured data; target 0.80)")
    for name, part in ("used for tuning", scores[::2]), ("held out", scores[1::2]), ("all", scores):
        found, peer = part.mean(axis=0)
        print(f"  {len(part)} {name:16} lactoscreen {found:.3f}   Otsu + watershed {peer:.3f}")


if __name__ == "__main__":
    main()
