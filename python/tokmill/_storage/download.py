"""Downloads over HTTP, with the settings that tiktoken's would have through requests."""

import gzip
import http.client
import io
import os
import ssl
import urllib.error
import urllib.request
import zlib

from . import MAX_FILE_SIZE, read_to_limit, too_large
from .offline import check_online

# Seconds with no progress after which a download fails.
TIMEOUT = 30
# The first that is set names a file or a folder of certificates, which are trusted beside the system's.
CERTIFICATE_VARIABLES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")


def _tls_context() -> ssl.SSLContext | None:
    """None leaves it to Python, which trusts the system's certificates, or SSL_CERT_FILE and SSL_CERT_DIR."""
    variable = next(filter(os.environ.get, CERTIFICATE_VARIABLES), None)
    if variable is None:
        return None
    location = os.environ[variable]
    context = ssl.create_default_context()
    try:
        if os.path.isdir(location):
            context.load_verify_locations(capath=location)
        else:
            context.load_verify_locations(cafile=location)
    except OSError as error:
        raise OSError(f"{variable} is {location}, which holds no certificates: {error}") from error
    return context


class _HTTPSHandler(urllib.request.HTTPSHandler):
    """Reads the certificates only for a request that needs them, which may be the result of a redirect."""

    def https_open(self, req: urllib.request.Request) -> http.client.HTTPResponse:
        return self.do_open(http.client.HTTPSConnection, req, context=_tls_context())


def _read_body(response: http.client.HTTPResponse, url: str) -> bytes:
    if (response.length or 0) > MAX_FILE_SIZE:
        raise too_large(url)
    body = read_to_limit(response, url)
    # What is left of the stated length. Reading by blocks does not report a connection that closes early.
    if response.length:
        raise http.client.IncompleteRead(body, response.length)
    codings = response.headers.get("Content-Encoding", "").lower().replace(",", " ").split()
    for coding in reversed(codings):
        if coding in ("gzip", "x-gzip"):
            body = read_to_limit(gzip.GzipFile(fileobj=io.BytesIO(body)), url)
        elif coding == "deflate":
            body = _inflate(body, url)
        elif coding in ("br", "zstd", "compress"):
            raise OSError(f"the reply has Content-Encoding: {coding}, which we did not ask for and cannot read")
    return body


def _inflate(body: bytes, url: str) -> bytes:
    inflater = zlib.decompressobj()
    content = inflater.decompress(body, MAX_FILE_SIZE + 1)
    if len(content) > MAX_FILE_SIZE:
        raise too_large(url)
    if not inflater.eof:
        raise EOFError("the compressed reply ends early")
    return content


def download(url: str) -> bytes:
    """The content at `url`, of at most MAX_FILE_SIZE both as sent and as inflated. Uses the environment's proxies."""
    check_online(f"download {url}")
    request = urllib.request.Request(url, headers={"Accept-Encoding": "gzip"})
    try:
        with urllib.request.build_opener(_HTTPSHandler).open(request, timeout=TIMEOUT) as response:
            return _read_body(response, url)
    except (OSError, EOFError, zlib.error, http.client.HTTPException) as error:
        # It holds the response, and with it the connection.
        if isinstance(error, urllib.error.HTTPError):
            error.close()
        raise ConnectionError(f"could not download {url}: {error}") from error
