"""Runs a test's server beside the test."""

import threading
from contextlib import contextmanager


@contextmanager
def in_background(server):
    """Serve on a thread until the block ends, and then close the server."""
    with server:
        thread = threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True)
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()
