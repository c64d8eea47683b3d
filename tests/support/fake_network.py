"""A company's network on loopback: a proxy that wants a password, and an authority that signs for every host."""

import select
import socket
import socketserver
from base64 import b64encode
from contextlib import suppress
from http.server import BaseHTTPRequestHandler

from evalbot.llm.proxy.certificates import Authority

LOGIN = "staff:made-up-password"


class Company(socketserver.ThreadingTCPServer):
    """Every tunnel ends at one port of loopback, so no name is ever looked up."""

    daemon_threads = True
    request_queue_size = 256

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), _Tunnel)
        self.port = port
        self.asked = []
        """The `host:port` of each tunnel."""
        self.url = f"http://{LOGIN}@127.0.0.1:{self.server_address[1]}"


class _Tunnel(BaseHTTPRequestHandler):
    def do_CONNECT(self):
        if self.headers["proxy-authorization"] != f"Basic {b64encode(LOGIN.encode()).decode()}":
            return self.send_error(407)
        self.server.asked.append(self.path)
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.server.port)) as server:
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            other = {self.connection: server, server: self.connection}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(2**16):
                other[ready].sendall(data)
        return None

    def log_message(self, *args):
        pass


def any_host(folder):
    """A server's TLS context that has a certificate for whichever name is asked for, and the file of its authority."""
    authority = Authority(folder)
    context = authority.context_for("localhost")

    def pick(connection, name, _):
        connection.context = authority.context_for(name or "127.0.0.1")

    context.sni_callback = pick
    (folder / "company.pem").write_text(authority.pem)
    return context, str(folder / "company.pem")
