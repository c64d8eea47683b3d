"""The certificates that the user trusts, and the variables that add the run's own authority to them."""

import os
import re
import ssl
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

import certifi

_ALWAYS_SET = ("SSL_CERT_FILE", "AWS_CA_BUNDLE", "EVALBOT_CA_BUNDLE")
_ONLY_REPLACED = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "HTTPLIB2_CA_CERTS", "GIT_SSL_CAINFO")
"""These outrank a session's `verify` and the settings of pip and git. Where they are unset, Python asks certifi."""
_NODE = "NODE_EXTRA_CA_CERTS"
_SYSTEM_FILES = ("/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem")
_CERTIFICATE = re.compile(r"-----BEGIN ((?:TRUSTED )?CERTIFICATE)-----[\sA-Za-z0-9+/=]+-----END \1-----")


def trusted(*sources: Mapping[str, str]) -> tuple[str, ...]:
    """In PEM, the roots of certifi, of the system, and of the files and folders that these variables name."""
    system = ssl.get_default_verify_paths()
    files = [certifi.where(), system.openssl_cafile, *_SYSTEM_FILES]
    folders = [system.openssl_capath]
    for variables in sources:
        files += [variables.get(name, "") for name in (*_ALWAYS_SET, *_ONLY_REPLACED, _NODE)]
        folders += variables.get("SSL_CERT_DIR", "").split(os.pathsep)
    folders += [file for file in files if file and Path(file).is_dir()]  # requests takes either
    for folder in dict.fromkeys(filter(None, folders)):
        files += sorted(map(str, Path(folder).glob("*.[0-9]")))  # OpenSSL reads only the names that are hashes
    return _certificates_in(files)


def variables_adding(
    authority: str, roots: Iterable[str], variables: Mapping[str, str], folder: Path
) -> dict[str, str]:
    """Most of these variables replace a client's trust, so their file holds the roots too. Only Node's adds to it."""
    bundle = _written([*roots, authority], folder)
    names = [*_ALWAYS_SET, *(name for name in _ONLY_REPLACED if variables.get(name))]
    extra = _written([*_certificates_in([variables.get(_NODE, "")]), authority], folder)
    return dict.fromkeys(names, bundle) | {_NODE: extra}


@cache
def client_context(roots: tuple[str, ...]) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    context.set_alpn_protocols(["http/1.1"])
    for root in roots:
        with suppress(ssl.SSLError):
            context.load_verify_locations(cadata=root)
    return context


def _certificates_in(files: Iterable[str]) -> tuple[str, ...]:
    found = []
    for file in dict.fromkeys(filter(None, files)):
        with suppress(OSError):
            text = Path(file).read_text(encoding="ascii", errors="replace")
            found += [match[0] for match in _CERTIFICATE.finditer(text)]
    return tuple(dict.fromkeys(found))


def _written(certificates: Iterable[str], folder: Path) -> str:
    with tempfile.NamedTemporaryFile("w", dir=folder, prefix="trust-", suffix=".pem", delete=False) as file:
        file.write("\n".join(certificates))
    return file.name
