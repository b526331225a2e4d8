"""The accuracy of `train photos`: on measured dishes, and on simulated added water.

Run: LACTOSCREEN_DATA=... python -m benchmarks.photos [OVERLAYS.png]
"""

import os
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

from edge.core.errors import UnusableReading
from edge.core.manifest import Manifest
from edge.core.photo_input import PhotoInput
from edge.core.reading import Photo
from edge.files.images import read_photo
from edge.files.labels import read_labels
from edge.screening.assay import Assay
from edge.sim.dish import PATCH, LightBox, optics, write_photos
from edge.sim.milk import milking, random_cow
from edge.vision.photo import prepare_photo
from quantize.data.metrics import rmse
from quantize.export.photos import photo_bundle
from quantize.photos.calibration import calibrate
from quantize.photos.dataset import photo_set
from quantize.report.photos import outline_sheet

METHODS = {"auto": "appearance", "svr": "paper"}


def found_milk(data):
    files = sorted([*data.glob("dish-photos/*.jpg"), *data.glob("diluted-photos/*.jpg")])
    usable = []
    for file in files:
        try:
            prepare_photo(read_photo(file), PhotoInput())
            usable.append(file)
        except UnusableReading as error:
            print(f"  {file.name}: {error}")
    print(f"Milk found, and the photo accepted: {len(usable)} of {len(files)} (measured data)")
    if len(sys.argv) > 1:
        cv2.imwrite(sys.argv[1], outline_sheet(usable, PhotoInput(), columns=9))


def assay_of(photos, fit):
    manifest = Manifest(
        name=fit.method,
        data="measured",
        input=photos.spec,
        targets=(fit.target,),
        distances=fit.distances,
    )
    return Assay(photo_bundle(manifest, fit.fitted, photos.features))


def compressed(photo):
    """Half the size, as a JPEG of quality 60: not the copy that training makes."""
    half = cv2.resize(photo.pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    content = cv2.imencode(".jpg", half, [cv2.IMWRITE_JPEG_QUALITY, 60])[1]
    return Photo(cv2.imdecode(content, cv2.IMREAD_COLOR))


def left_out(photos, method):
    """What a unit makes of each photo, and of a poor copy, with a bundle made without its dish."""
    for dish in np.unique(photos.groups):
        seen = photos.groups != dish
        columns = ("features", "wear", "truth", "samples", "groups")
        part = replace(photos, **{name: getattr(photos, name)[seen] for name in columns})
        assay = assay_of(part, calibrate(part, method))
        for row in np.flatnonzero(~seen):
            photo = read_photo(photos.files[row])
            yield photos.truth[row], assay.measure([photo]), assay.measure([compressed(photo)])


def dishes(data):
    labels = read_labels(data / "dish-photos/labels.csv")
    print("storage_h, leaving each dish out, with the int8 graph (measured data; target 5.0 h)")
    for method, features in METHODS.items():
        photos = photo_set(labels, "storage_h", PhotoInput(features), group="dish")
        truth, outcomes, copies = zip(*left_out(photos, method), strict=True)
        found = [outcome.findings["storage_h"] for outcome in outcomes]
        errors = np.subtract([finding.value for finding in found], truth)
        inside = sum(f.low <= hours <= f.high for f, hours in zip(found, truth, strict=True))
        by_dish = " ".join(f"{rmse(errors[photos.groups == k]):.1f}" for k in range(6))
        print(
            f"  {method:5} RMSE {rmse(errors):.2f} h (by dish {by_dish}); of {len(truth)},"
            f" {inside} in their interval, {sum(bool(o.unfamiliar) for o in outcomes)} referred"
        )
        errors = [
            c.findings["storage_h"].value - h
            for c, h in zip(copies, truth, strict=True)
            if c.findings
        ]
        print(
            f"        poor copies: RMSE {rmse(np.array(errors)):.2f} h on {len(errors)},"
            f" {sum(bool(copy.unfamiliar) for copy in copies)} referred"
        )
        aged = replace(photos, truth=np.array(labels.table.text("aged")))
        called = calibrate(aged, "svm" if method == "svr" else method).predictions.figures()
        print(f"        aged or not: accuracy {called['accuracy']:.1%}")


def series(cows, rng):
    """Each cow's name, with a milking at each of the paper's levels of water."""
    for number in range(cows):
        cow = random_cow(rng)
        yield from ((f"c{number}", milking(cow, rng).watered(w)) for w in range(0, 41, 10))


def without_camera(rng):
    """The error from the milk's exact scattering and absorption, which a photo only hints at."""
    milks = [milk for _, milk in series(1200, rng)]
    x = np.log([np.concatenate(optics(milk)) for milk in milks])
    y = np.array([milk.added_water_pct for milk in milks])
    model = make_pipeline(StandardScaler(), SVR(C=100, epsilon=3)).fit(x[:3000], y[:3000])
    return rmse(model.predict(x[3000:]) - y[3000:])


def judged(fit, test):
    """The error over all photos, and the share of them that the screen would hold back."""
    outputs = fit.fitted.outputs(test.features)
    unlike = outputs[:, 1:] > [distance.refer_above for distance in fit.distances]
    return rmse(outputs[:, 0] - test.truth), unlike.any(axis=1).mean()


def water(folder):
    rng = np.random.default_rng(11)
    one_box, many_boxes, unseen = (
        read_labels(write_photos(folder / str(k), series(cows, rng), rng, box))
        for k, (cows, box) in enumerate([(10, LightBox()), (30, None), (60, None)])
    )
    print("Added water, 0-40 %, on 60 unseen cows in unseen light boxes (simulated; target 0.50)")
    for patch in (None, PATCH):
        results = {}
        for method, features in METHODS.items():
            *trainings, test = (
                photo_set(labels, "added_water_pct", PhotoInput(features, patch), group="cow")
                for labels in (one_box, many_boxes, unseen)
            )
            results[method] = [judged(calibrate(photos, method), test) for photos in trainings]
        names = ("50 photos in one box", "150 photos in 30 boxes")
        for name, (ours, referred), (paper, _) in zip(names, *results.values(), strict=True):
            print(
                f"  {name:22}, {'patch' if patch else 'no patch':8}: RMSE {ours:.1f} %,"
                f" the paper's {paper:.1f} %, ratio {ours / paper:.2f}; {referred:.0%} referred"
            )
    print(f"  from the milk's exact optics, with no camera: RMSE {without_camera(rng):.1f} %")


def main():
    data = Path(os.environ["LACTOSCREEN_DATA"])
    found_milk(data)
    dishes(data)
    with tempfile.TemporaryDirectory() as folder:
        water(Path(folder))


if __name__ == "__main__":
    main()
