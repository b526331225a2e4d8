"""Picamera2, with its reversed format names, late controls and frames from before the call."""

import scene

if scene.has("other numpy"):
    raise ValueError("numpy.dtype size changed")


class Picamera2:
    def __init__(self, camera_num):
        self.frames, self.held, self.started = 0, 0, False

    def create_still_configuration(self, main, controls):
        return {"format": "BGR888", **main, "controls": controls}

    def configure(self, configuration):
        self.configuration = configuration

    def start(self):
        self.started = True
        self.last = scene.frame(*self.configuration["size"])

    def capture_request(self, flush=False):
        assert self.started and not self.held, "the last request was not released"
        if not scene.delivers():
            raise RuntimeError("Camera frontend has timed out")
        self.frames += 1
        self.held = 1
        if flush:
            self.last = scene.frame(*self.configuration["size"])
        return Request(self)

    def stop(self):
        self.started = False

    def close(self):
        assert not self.started


class Request:
    def __init__(self, camera):
        self.camera = camera
        self.settled = camera.frames > 3 and not scene.has("clamps")

    def get_metadata(self):
        controls = self.camera.configuration["controls"]
        return controls | {"ExposureTime": controls["ExposureTime"] - 11 if self.settled else 5000}

    def make_array(self, stream):
        assert stream == "main"
        pixels = self.camera.last if self.settled else self.camera.last // 2
        return pixels if self.camera.configuration["format"] == "RGB888" else pixels[..., ::-1]

    def release(self):
        self.camera.held = 0
