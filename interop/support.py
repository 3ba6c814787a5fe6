"""A group of name servers, and small helpers."""

import http.client
import http.server
import json
import os
import socket
import threading
import time

_given = set()


def free_port():
    while True:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            port = listener.getsockname()[1]
        if port not in _given:
            _given.add(port)
            return port


def until(attempt, seconds=60):
    """Tries until `attempt` gives something true. A server that is not up yet counts as false."""
    deadline, last = time.monotonic() + seconds, None
    while time.monotonic() < deadline:
        try:
            if last := attempt():
                return last
        except OSError as error:
            last = error
        time.sleep(0.05)
    raise AssertionError(f"it never came true: {last!r}")


def ask(port, method, path, body=None, headers=None):
    """The status, and the body as JSON if it is that."""
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=30)
    try:
        connection.request(method, path, json.dumps(body) if isinstance(body, dict) else body, headers or {})
        response = connection.getresponse()
        content = response.read()
        is_json = content and response.headers.get_content_type() == "application/json"
        return response.status, json.loads(content) if is_json else content
    finally:
        connection.close()


def web_server(text, tls=None):
    """Answers every GET with `text`, and with the server's `status`."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(self.server.status)
            self.end_headers()
            self.wfile.write(text.encode())

        def log_message(self, *_):
            pass

    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.status = 200
    if tls:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


class Group:
    """Three members. `ports` are those of their HTTP API."""

    def __init__(self, start, *flags):
        self.start, self.flags = start, flags
        self.addresses = [f"127.0.0.1:{free_port()}" for _ in range(3)]
        self.ports = [free_port() for _ in range(3)]
        self.members = [self.run(index) for index in range(3)]
        for port in self.ports:
            until(lambda: ask(port, "GET", "/v1/session/list")[0] in (200, 403))

    def run(self, index):
        return self.start(
            os.environ["ROTA"], "name", "serve", "--listen", self.addresses[index],
            "--group", ",".join(self.addresses), "--data", f"member-{index}",
            "--http", self.http(index), "--http-check-networks", "127.0.0.1", *self.flags,
        )  # fmt: skip

    def http(self, index):
        return f"127.0.0.1:{self.ports[index]}"

    def leader(self):
        port = next(port for port, member in zip(self.ports, self.members) if member.poll() is None)
        return self.addresses.index(until(lambda: ask(port, "GET", "/v1/status/leader")[1]))

    def kill(self, index):
        self.members[index].kill()
        self.members[index].wait()

    def put(self, path, body=None):
        status, answer = ask(self.ports[0], "PUT", f"/v1/{path}", body)
        assert status == 200, answer
        return answer
