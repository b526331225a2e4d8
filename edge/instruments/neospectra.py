"""The Si-Ware NeoSpectra Micro development kit, over TCP."""

import select
import socket
from concurrent.futures import ThreadPoolExecutor, wait

from edge.core.reading import Spectrum
from edge.core.wording import _
from edge.instruments import neospectra_wire as wire
from edge.instruments.config import SpectrometerConfig
from edge.instruments.device import Heartbeat
from edge.instruments.neospectra_wire import Operation
from edge.instruments.spectrometer import Spectrometer, check_white

DEFAULT_PORT = 5000

_CONNECT_S = 4.0
_QUERY_S = 6.0
_SCAN_S = 20.0
_BETWEEN_CONNECTIONS_S = 0.1
_HEALTHY = (0, 1)


class NeoSpectra(Spectrometer):
    """Requests go to `port` and replies come from the next. The kit divides by its background."""

    instrument = "neospectra"

    def __init__(
        self,
        host: str,
        port: int,
        config: SpectrometerConfig,
        heartbeat: Heartbeat,
        *,
        simulated: bool,
    ) -> None:
        super().__init__(f"NeoSpectra at {host}:{port}", heartbeat, simulated=simulated)
        self._host, self._port, self._config = host, port, config
        self._sockets: list[socket.socket] = []

    def reference(self, *, afresh: bool = False) -> Spectrum:
        with self._talking():
            self.referenced = False
            if status := self._ask(Operation.BACKGROUND)[0]:
                raise OSError(_("the background scan gave status {status}").format(status=status))
            check = self._sample()
        check_white(check.values)
        self.referenced = True
        return check

    def scan(self) -> Spectrum:
        with self._talking():
            self._require_reference()
            return self._sample()

    def _sample(self) -> Spectrum:
        body = self._ask(Operation.SAMPLE)
        if status := wire.scan_status(body):
            # The codes are not published. A kit that restarted has lost its background.
            self.referenced = False
            raise OSError(_("the scan gave status {status}").format(status=status))
        wavelength_nm, values = wire.parse_spectrum(body)
        return self._spectrum(
            wavelength_nm, values, "reflectance", scan_time_ms=self._config.scan_time_ms
        )

    def _open(self) -> None:
        self._sockets.append(self._dial(self._port))
        self._deadline(_CONNECT_S).pause(_BETWEEN_CONNECTIONS_S)
        self._sockets.append(self._dial(self._port + 1))
        if (status := self._ask(Operation.CHECK_BOARD)[0]) not in _HEALTHY:
            raise OSError(_("the board check gave status {status}").format(status=status))
        module_id = self._ask(Operation.MODULE_ID).partition(b"\0")[0]
        self._identify(module_id.decode("ascii", "replace").strip())

    def _dial(self, port: int) -> socket.socket:
        """On a thread, because looking up a name obeys no timeout."""
        deadline = self._deadline(_CONNECT_S)
        pool = ThreadPoolExecutor(1)
        attempt = pool.submit(socket.create_connection, (self._host, port), _CONNECT_S)
        pool.shutdown(wait=False)
        while not attempt.done():
            wait([attempt], deadline.slice_s())
        return attempt.result()

    def _release(self) -> None:
        while self._sockets:
            self._sockets.pop().close()

    def _alive(self) -> bool:
        # Replies carry no request id, so bytes that nobody asked for spoil the connection.
        return not select.select(self._sockets, [], [], 0)[0]

    def _remedy(self) -> str:
        return _("Check its power, its cable and its address.")

    def _ask(self, operation: Operation) -> bytes:
        config = self._config
        if operation in (Operation.BACKGROUND, Operation.SAMPLE):
            seconds = (config.timeout_s or _SCAN_S) + config.scan_time_ms / 1000
        else:
            seconds = config.timeout_s or _QUERY_S
        deadline = self._deadline(seconds)
        self._sockets[0].sendall(wire.request(operation, config.scan_time_ms, config.points))
        (length,) = wire.LENGTH.unpack(deadline.receive(self._sockets[1], wire.LENGTH.size))
        if not 0 < length <= wire.SPECTRUM.itemsize:
            raise OSError(_("a reply claims {length} bytes").format(length=length))
        return bytes(deadline.receive(self._sockets[1], length))
