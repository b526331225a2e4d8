"""What a unit asks of any camera."""

from abc import abstractmethod

from edge.core.reading import Micrograph, Photo
from edge.instruments.device import Device


class Camera(Device):
    @abstractmethod
    def capture(self) -> Photo | Micrograph:
        """A frame exposed after this call, so switch the lamp on first."""
