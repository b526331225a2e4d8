"""A camera that sees simulated pictures."""

from collections.abc import Callable

from edge.core.reading import Micrograph, Photo
from edge.instruments.camera import Camera


class SimulatedCamera(Camera):
    """`view` says what lies before the lens. An `OSError` from it is a fault of the camera."""

    def __init__(self, view: Callable[[], Photo | Micrograph]) -> None:
        super().__init__("simulated camera")
        self._view = view

    def capture(self) -> Photo | Micrograph:
        with self._talking():
            return self._view()

    def _open(self) -> None:
        """There is no hardware to reach."""

    def _release(self) -> None:
        """There is no hardware to free."""

    def _remedy(self) -> str:
        return "Try again."
