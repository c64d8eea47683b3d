"""Runs a command beside a fake provider on port 443, and writes down what that served.

`python -m tests.proxy.programs.internet FOLDER COMMAND...`, in namespaces where names resolve to loopback. Only the
variables that it sets make a client trust the provider.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

from tests.support.fake_network import any_host
from tests.support.fake_provider import fake_provider

TRUST = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "AWS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "PROVIDER_CA")

if __name__ == "__main__":
    folder = Path(sys.argv[1])
    context, authority = any_host(folder)
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    with fake_provider(port=443, tls=context) as fake:
        code = subprocess.call(sys.argv[2:], env=environment | dict.fromkeys(TRUST, authority))
    served = [
        {
            "url": f"https://{asked.host}{asked.path}",
            "streamed": asked.streamed,
            "tokens": asked.tokens,
            "thread": "thread" in asked.body,
            "labelled": "x-evalbot-call" in asked.headers,
        }
        for asked in fake.served
    ]
    (folder / "served.json").write_text(json.dumps(served))
    sys.exit(code)
