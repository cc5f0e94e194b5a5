"""A loopback stand-in for BigQuery that takes a fixed time to answer, and notes when requests come."""

import json
import threading
import time
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

LATENCY = 0.1


class SlowServer(ThreadingHTTPServer):
    """Every table exists, with one column."""

    request_queue_size = 256

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.arrivals: dict[str, list[float]] = defaultdict(list)
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def peak_rate(self) -> int:
        """The most requests of one method in any one second."""
        return max(sum(start <= at < start + 1 for at in times) for times in self.arrivals.values() for start in times)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: SlowServer

    def answer(self, table: dict[str, Any]) -> None:
        self.server.arrivals[self.command].append(time.monotonic())
        time.sleep(LATENCY)
        body = json.dumps({"etag": "1", "type": "TABLE", **table}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self) -> None:
        self.answer({"schema": {"fields": [{"name": "id", "type": "STRING"}]}})

    def do_PATCH(self) -> None:
        self.answer(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))

    def log_message(self, format: str, *args: Any) -> None:
        pass
