"""What the stateful wire saves: the real opencode makes 40 tool calls, over plain HTTP and over the socket.

The provider is a mock on loopback with a scripted model. Each call reads another stretch of Signoff's own source.
Bytes are counted twice: on the connection, where the socket compresses them, and as the requests' JSON.
"""

import socket
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from rig import MEND, REPOSITORY, Rig
from upstream import KEY, Upstream

CALLS = 40
SOURCE = "".join(file.read_text() for file in sorted((REPOSITORY / "src").rglob("*.py")))


class Meter:
    """A relay that counts what goes towards the provider."""

    def __init__(self, url):
        self.sent, self._port, self._listener = 0, urlsplit(url).port, socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}/v1"
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        while True:
            client, provider = self._listener.accept()[0], socket.create_connection(("127.0.0.1", self._port))
            for ends in ((client, provider, True), (provider, client, False)):
                threading.Thread(target=self._pump, args=ends, daemon=True).start()

    def _pump(self, source, sink, counts):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                self.sent += len(data) * counts
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)


def measure(output, *, refusal=None, lite=False):
    with tempfile.TemporaryDirectory() as folder, Rig(Path(folder)) as rig, Upstream(rig.answer) as provider:
        rig.env["SIGNOFF_PROVIDER_API_KEY"], meter = KEY, Meter(provider.url)
        provider.upgrade_status, provider.models = refusal, [{"slug": "agent", "use_responses_lite": lite}]
        rig.write({f"part{n}.txt": SOURCE[n * output :][:output] for n in range(CALLS - 1)})
        rig.agent([*(f"cat part{n}.txt" for n in range(CALLS - 1)), MEND])
        flags = ("--wire", "stateful", "--provider-url", meter.url, "--model", "agent")
        rig.run(*flags, engine="opencode").ended("done", turns=1)
        return provider.calls, meter.sent, sum(call.size for call in provider.calls)


if __name__ == "__main__":
    for output in (1_000, 4_000):
        calls, plain_sent, plain_json = measure(output, refusal=426)
        print(f"{output:,} characters from each call. Plain HTTP: {len(calls)} requests, {plain_sent:,} bytes")
        for name, lite in (("usual shape", False), ("Lite shape", True)):
            calls, sent, as_json = measure(output, lite=lite)
            incremental = sum(call.is_incremental for call in calls)
            ratios = f"{sent / plain_sent:.3f} on the connection, {as_json / plain_json:.3f} as JSON"
            print(f"  {name}: {incremental} of {len(calls)} incremental; {ratios}")
