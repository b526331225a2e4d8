"""OpenCV's capture, with the traps of V4L2 and of a Jetson's GStreamer pipeline."""

import re
from collections import deque

import scene

CAP_V4L2, CAP_GSTREAMER = 200, 1800
CAP_PROP_FRAME_WIDTH, CAP_PROP_FRAME_HEIGHT, CAP_PROP_GAIN, CAP_PROP_EXPOSURE = 3, 4, 14, 15
CAP_PROP_AUTO_EXPOSURE, CAP_PROP_FOCUS, CAP_PROP_AUTOFOCUS = 21, 28, 39
CAP_PROP_AUTO_WB, CAP_PROP_WB_TEMPERATURE = 44, 45

PIPELINE = re.compile(
    r'nvarguscamerasrc .*aelock=true.* exposuretimerange="(\d+) \1" gainrange="(\S+) \2" '
    r'ispdigitalgainrange="1 1" ! video/x-raw\(memory:NVMM\),format=NV12,width=(\d+),height=(\d+),'
    r"framerate=\d+/1 ! nvvidconv ! video/x-raw,format=BGRx ! videoconvert ! .*appsink.*"
)


def getBuildInformation():
    return f"Video I/O:\n    GStreamer:      {'NO' if scene.has('no gstreamer') else 'YES (1.20)'}"


class VideoCapture:
    def __init__(self, source, api):
        self.controls = {3: 640, 4: 480, 14: 0, 15: 156, 21: 3, 44: 1, 45: 4600}
        if api == CAP_GSTREAMER:
            exposure_ns, _, width, height = PIPELINE.fullmatch(source).groups()
            assert int(exposure_ns) >= 13_000, "the exposure is not in nanoseconds"
            self.controls |= {3: int(width), 4: int(height)}
        else:
            assert api == CAP_V4L2
        self.queue = deque()

    def isOpened(self):
        return True

    def get(self, control):
        return float(self.controls.get(control, -1))

    def set(self, control, value):
        if (
            control not in self.controls
            or (control == CAP_PROP_EXPOSURE and self.controls[CAP_PROP_AUTO_EXPOSURE] != 1)
            or (control == CAP_PROP_WB_TEMPERATURE and self.controls[CAP_PROP_AUTO_WB])
            or (control == CAP_PROP_FRAME_WIDTH and scene.has("one size"))
        ):
            return False
        clamped = control == CAP_PROP_EXPOSURE and scene.has("clamps")
        self.controls[control] = min(value, 50) if clamped else round(value)
        return True

    def grab(self):
        while len(self.queue) <= 4:  # four frames stay queued until the next sample
            self.queue.append(scene.frame(self.controls[3], self.controls[4]))
        self.grabbed = self.queue.popleft()
        return scene.delivers()

    def retrieve(self):
        return True, self.grabbed

    def release(self):
        self.queue = None
