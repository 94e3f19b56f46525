"""A network between a client and a real server, on loopback, that can be slow or go silent."""

import socket
import threading
import time
from contextlib import suppress


class Network:
    """All connections share `bytes_a_second`. Once `silent` is set, nothing more gets through."""

    def __init__(self, server):
        self.bytes_a_second = float("inf")
        self.silent = threading.Event()
        self.server_port = server.port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets = [self._listener]
        self._wire = threading.Lock()
        self.url = f"redis://127.0.0.1:{self._listener.getsockname()[1]}/0"
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        for end in self._sockets:
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
            end.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                far = socket.create_connection(("127.0.0.1", self.server_port))
                self._sockets += [near, far]
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, source, sink):
        with suppress(OSError):
            while (data := source.recv(65536)) and not self.silent.is_set():
                with self._wire:
                    time.sleep(len(data) / self.bytes_a_second)
                sink.sendall(data)
            if not self.silent.is_set():
                sink.shutdown(socket.SHUT_RDWR)
