"""Where OpenAI's vocabularies come from. Downloads go to a server of the test's own."""

import gzip
import hashlib
import http.server
import os
import ssl
import subprocess
import sys
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest

import tokmill
from fixtures import DATA, TIKTOKEN_CACHE
from tokmill import _storage
from tokmill._storage import download
from tokmill._vocabularies import openai

GOOD = (DATA / "openai/cl100k_base.tiktoken").read_bytes()


def load(name):
    """Afresh, where get_encoding would share the one that it has."""
    return tokmill.registry._build(name)


def hello():
    return load("cl100k_base").encode("hello world")


def hello_command(server):
    """`hello` in a process of its own, which says that it is ready and then waits for a line."""
    program = f"import tokmill; tokmill._vocabularies.openai.BASE_URL = {server.url!r}; input('ready\\n'); "
    return [sys.executable, "-c", program + "print(tokmill.get_encoding('cl100k_base').encode('hello world'))"]


@pytest.fixture
def server(monkeypatch, tmp_path):
    """A machine with no vocabulary on it, and a host that answers with `server.body`."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append(self.path)
            server.may_answer.wait(10)
            self.send_response(200 if server.body else 404)
            if server.states_length:
                self.send_header("Content-Length", str(server.claimed or len(server.body)))
            if server.coding:
                self.send_header("Content-Encoding", server.coding)
            self.end_headers()
            self.wfile.write(server.body)

        def do_CONNECT(self):
            server.requests.append(self.path)
            self.send_error(403)

        def log_message(self, *_):
            pass

    class Server(http.server.ThreadingHTTPServer):
        tls = None
        coding = None
        states_length = True

        def get_request(self):
            connection, address = super().get_request()
            return self.tls.wrap_socket(connection, server_side=True) if self.tls else connection, address

    with Server(("127.0.0.1", 0), Handler) as server:
        server.body, server.claimed, server.requests, server.may_answer = b"", None, [], threading.Event()
        server.may_answer.set()
        server.url, server.cache = f"http://127.0.0.1:{server.server_port}", tmp_path / "ours"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setattr(openai, "BASE_URL", server.url)
        monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path / "tiktoken"))
        monkeypatch.setenv("TOKMILL_CACHE_DIR", str(server.cache))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("TOKMILL_VOCAB_DIR", raising=False)
        yield server
        server.may_answer.set()
        server.shutdown()


@pytest.mark.parametrize(
    ("name", "published"),
    [
        ("r50k_base", "306cd27f03c1a714eca7108e03d66b7dc042abe8c258b44c199a7ed9838dd930"),
        ("p50k_base", "94b5ca7dff4d00767bc256fdd1b27e5b17361d7b8a5f968547f9f23eb70d2069"),
    ],
)
def test_the_embedded_family_rebuilds_openais_files_with_no_network(name, published, server):
    assert hashlib.sha256(openai.rank_file(name)).hexdigest() == published
    assert load(name).encode("hello world") == [31373, 995]
    assert server.requests == []


def test_with_no_source_the_error_lists_the_ways_out(server):
    with pytest.raises(ConnectionError, match=r"cl100k_base\.tiktoken.*404.*TOKMILL_VOCAB_DIR.*TIKTOKEN_CACHE_DIR"):
        hello()


@pytest.mark.parametrize("setting", ["1", "true", "YES"])
def test_with_tokmill_offline_nothing_is_downloaded(setting, server, monkeypatch):
    server.body = GOOD
    monkeypatch.setenv("TOKMILL_OFFLINE", setting)
    with pytest.raises(ConnectionError, match=r"TOKMILL_OFFLINE is set.*TOKMILL_VOCAB_DIR.*unset TOKMILL_OFFLINE"):
        hello()
    with pytest.raises(ConnectionError, match="TOKMILL_OFFLINE is set"):
        tokmill.load.load_tiktoken_bpe(f"{server.url}/ranks")
    assert server.requests == []

    monkeypatch.setenv("TOKMILL_OFFLINE", "0")
    assert hello() == [15339, 1917]
    monkeypatch.setenv("TOKMILL_OFFLINE", setting)
    assert hello() == [15339, 1917]
    assert len(server.requests) == 1


def test_with_tokmill_offline_cloud_storage_is_not_used(monkeypatch):
    monkeypatch.setitem(sys.modules, "blobfile", object())
    monkeypatch.setenv("TOKMILL_OFFLINE", "1")
    with pytest.raises(ConnectionError, match="TOKMILL_OFFLINE is set"):
        tokmill.load.read_file("mock://ranks")
    with pytest.raises(ConnectionError, match="TOKMILL_OFFLINE is set"):
        tokmill.load.dump_tiktoken_bpe({b"a": 0}, "mock://ranks")


def test_the_variables_are_read_at_each_load(server, monkeypatch, tmp_path):
    (tmp_path / "cl100k_base.tiktoken").write_bytes(b"\xef\xbb\xbf" + GOOD.replace(b"\n", b"\r\n"))
    monkeypatch.setenv("TOKMILL_VOCAB_DIR", str(tmp_path))
    assert hello() == [15339, 1917]
    monkeypatch.delenv("TOKMILL_VOCAB_DIR")
    monkeypatch.setattr(openai, "BASE_URL", "https://openaipublic.blob.core.windows.net/encodings")
    monkeypatch.setattr(download, "download", pytest.fail)
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(TIKTOKEN_CACHE))
    assert hello() == [15339, 1917]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("damaged", [b"", b"<html>", GOOD[:7], GOOD[:-3]], ids=len)
def test_a_damaged_copy_is_passed_over_and_named(damaged, server, monkeypatch, tmp_path):
    (tmp_path / "cl100k_base.tiktoken").write_bytes(damaged)
    monkeypatch.setenv("TOKMILL_VOCAB_DIR", str(tmp_path))
    with pytest.raises(ConnectionError, match=r"cl100k_base\.tiktoken was passed over"):
        hello()


def test_a_download_is_kept_and_a_damaged_copy_is_replaced(server):
    server.body = GOOD
    assert hello() == hello() == [15339, 1917]
    assert server.requests == ["/cl100k_base.tiktoken"]
    (server.cache / "cl100k_base.tiktoken").write_bytes(GOOD[:1000])
    assert hello() == [15339, 1917]
    assert (server.cache / "cl100k_base.tiktoken").read_bytes() == GOOD


@pytest.mark.parametrize(("claimed", "error"), [(None, ValueError), (len(GOOD), ConnectionError)])
def test_a_wrong_or_broken_download_is_not_kept(claimed, error, server):
    server.body, server.claimed = GOOD[:5000], claimed
    with pytest.raises(error, match=r"cl100k_base\.tiktoken"):
        hello()
    assert not server.cache.exists()


def test_a_silent_host_times_out(server, monkeypatch):
    server.may_answer.clear()
    monkeypatch.setattr(download, "TIMEOUT", 0.2)
    with pytest.raises(ConnectionError, match="timed out"):
        hello()


def test_a_download_goes_through_the_proxy(server, monkeypatch):
    server.body = GOOD
    monkeypatch.setenv("http_proxy", server.url)
    monkeypatch.setenv("no_proxy", "")
    assert hello() == [15339, 1917]
    assert server.requests == [f"{server.url}/cl100k_base.tiktoken"]


def test_an_https_download_asks_the_proxy_for_a_tunnel(server, monkeypatch):
    monkeypatch.setattr(openai, "BASE_URL", server.url.replace("http", "https"))
    monkeypatch.setenv("https_proxy", server.url)
    monkeypatch.setenv("no_proxy", "")
    with pytest.raises(ConnectionError, match=r"Tunnel .* 403"):
        hello()
    assert server.requests == [server.url.removeprefix("http://")]


def certify(path, *options):
    """Writes a new key and its certificate to one file."""
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes", "-keyout", "-"]
    command = ["openssl", "req", "-x509", *key, "-subj", f"/CN={path.name}", *options]
    path.write_bytes(subprocess.run(command, check=True, capture_output=True).stdout)
    return path


@pytest.mark.parametrize(
    ("trusted", "host", "refusal"),
    [("ours", "127.0.0.1", None), ("another", "127.0.0.1", "issuer"), ("ours", "127.0.0.2", "mismatch")],
)
def test_a_host_needs_a_certificate_that_the_system_trusts(trusted, host, refusal, server, monkeypatch, tmp_path):
    authorities = {
        name: certify(tmp_path / f"{name}.pem", "-addext", "keyUsage=keyCertSign") for name in ("ours", "another")
    }
    extensions = ["-addext", f"subjectAltName=IP:{host}", "-addext", "basicConstraints=CA:FALSE"]
    server.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    server.tls.load_cert_chain(certify(tmp_path / "host.pem", "-CA", authorities["ours"], *extensions))
    server.body = GOOD
    monkeypatch.setattr(openai, "BASE_URL", server.url.replace("http", "https"))
    monkeypatch.setenv("SSL_CERT_FILE", str(authorities[trusted]))
    if refusal is None:
        assert hello() == [15339, 1917]
    else:
        with pytest.raises(ConnectionError, match=f"certificate verify failed.*{refusal}"):
            hello()
        assert server.requests == []


@pytest.mark.parametrize("variable", ["REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"])
def test_the_certificates_that_requests_would_trust_are_trusted(variable, server, monkeypatch, tmp_path):
    (folder := tmp_path / "certificates").mkdir()
    authority = certify(folder / "ours.pem", "-addext", "keyUsage=keyCertSign")
    # In a folder, a certificate is found by the hash of its subject.
    subject = subprocess.check_output(["openssl", "x509", "-hash", "-noout", "-in", authority], text=True).strip()
    (folder / f"{subject}.0").write_bytes(authority.read_bytes())
    extensions = ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"]
    server.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    server.tls.load_cert_chain(certify(tmp_path / "host.pem", "-CA", authority, *extensions))
    server.body = b"content"
    url = server.url.replace("http", "https")
    monkeypatch.delenv("REQUESTS_CA_BUNDLE", raising=False)
    for location in (authority, folder):
        monkeypatch.setenv(variable, str(location))
        assert tokmill.load.read_file(url) == b"content"
    monkeypatch.setenv(variable, str(tmp_path / "missing.pem"))
    with pytest.raises(ConnectionError, match=f"{variable} is .*missing.pem"):
        tokmill.load.read_file(url)


@pytest.mark.parametrize(("coding", "compress"), [("gzip", gzip.compress), ("Deflate", zlib.compress)])
def test_a_compressed_reply_is_inflated_up_to_the_limit(coding, compress, server, monkeypatch):
    for module in (_storage, download):
        monkeypatch.setattr(module, "MAX_FILE_SIZE", 1000)
    server.coding = coding
    server.body = compress(b"a" * 1000)
    assert tokmill.load.read_file(server.url) == b"a" * 1000
    server.body = server.body[:-6]
    with pytest.raises(ConnectionError, match="could not download"):
        tokmill.load.read_file(server.url)
    server.body = compress(b"a" * 1001)
    with pytest.raises(ValueError, match="is over 1 GiB"):
        tokmill.load.read_file(server.url)


def test_a_download_of_unstated_length_is_read_up_to_the_limit(server, monkeypatch):
    monkeypatch.setattr(_storage, "MAX_FILE_SIZE", 1000)
    server.states_length = False
    server.body = b"a" * 1000
    assert tokmill.load.read_file(server.url) == server.body
    server.body += b"a"
    with pytest.raises(ValueError, match="is over 1 GiB"):
        tokmill.load.read_file(server.url)


@pytest.mark.posix
def test_a_device_is_read_up_to_the_limit(monkeypatch):
    # The loaders are imported on first use, and would keep the changed limit for later tests.
    from_file = tokmill.from_file
    monkeypatch.setattr(_storage, "MAX_FILE_SIZE", 1000)
    with pytest.raises(ValueError, match="/dev/zero is over 1 GiB"):
        from_file("/dev/zero")


@pytest.mark.posix
def test_with_no_home_folder_there_is_no_cache(monkeypatch, tmp_path):
    def no_such_user(uid):
        raise KeyError(uid)

    for variable in ("HOME", "XDG_CACHE_HOME", "TOKMILL_CACHE_DIR"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setattr("pwd.getpwuid", no_such_user)
    monkeypatch.chdir(tmp_path)
    assert load("gpt2").encode("hello") == [31373]
    assert os.listdir() == []


def test_a_download_that_claims_a_huge_size_is_refused(server):
    server.body, server.claimed = GOOD[:100], 10**15
    with pytest.raises(ValueError, match=r"cl100k_base\.tiktoken is over 1 GiB"):
        hello()


def test_a_cache_that_cannot_be_written_is_no_error(server):
    server.body = GOOD
    server.cache.write_text("a file, where the folder should be")
    assert hello() == [15339, 1917]


@pytest.mark.posix("linux")
@pytest.mark.parametrize("held", [[], ["*.tiktoken"], ["*.tiktoken", "*.tables"]])
def test_a_read_only_cache_is_used_as_far_as_it_goes(held, server):
    server.body = GOOD
    hello()
    kept = {file for pattern in held for file in server.cache.glob(pattern)}
    for file in set(server.cache.iterdir()) - kept:
        file.unlink()
    server.cache.chmod(0o555)
    # Without this capability, root is held to a folder's mode too.
    unprivileged = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] if os.getuid() == 0 else []
    assert subprocess.check_output([*unprivileged, *hello_command(server)], input=b"\n") == b"ready\n[15339, 1917]\n"
    assert set(server.cache.iterdir()) == kept
    assert len(server.requests) == (1 if held else 2)


def test_many_processes_that_start_at_once_leave_a_whole_cache(server):
    server.body, pipes = GOOD, {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    children = [subprocess.Popen(hello_command(server), **pipes) for _ in range(6)]
    assert [child.stdout.readline() for child in children] == ["ready\n"] * 6
    for child in children:
        print(file=child.stdin, flush=True)
    assert [child.communicate()[0] for child in children] == ["[15339, 1917]\n"] * 6
    [tables] = set(server.cache.iterdir()) - {server.cache / "cl100k_base.tiktoken"}
    written, server.body = tables.stat().st_ino, b""
    assert hello() == [15339, 1917]
    assert tables.stat().st_ino == written


def test_many_loads_at_once_leave_a_whole_cache(server):
    server.body = GOOD
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: hello(), range(4))) == [[15339, 1917]] * 4
    assert sorted(file.suffix for file in server.cache.iterdir()) == [".tables", ".tiktoken"]


def test_compiled_tables_are_used_and_rebuilt_when_damaged(server):
    server.body = GOOD
    hello()
    [tables] = server.cache.glob("*.tables")
    whole, written = tables.read_bytes(), tables.stat().st_ino
    assert hello() == [15339, 1917]
    assert tables.stat().st_ino == written
    for damaged in (b"", whole[:-1], b"old!" + whole[4:], whole[:5000] + b"\xff" * 100 + whole[5100:]):
        tables.unlink()
        tables.write_bytes(damaged)
        assert hello() == [15339, 1917]
        assert tables.read_bytes() == whole


def test_a_remote_rank_file_is_cached_where_tiktoken_would_put_it(server):
    server.body = GOOD
    assert len(tokmill.load.load_tiktoken_bpe(server.url)) == len(tokmill.load.load_tiktoken_bpe(server.url)) == 100256
    assert len(server.requests) == 1


def test_a_remote_rank_file_with_no_hash_is_cached_only_if_it_can_be_read(server, tmp_path):
    server.body = b"<html>Please sign in</html>"
    with pytest.raises(ValueError, match=f"{server.url}: .*HTML"):
        tokmill.load.load_tiktoken_bpe(server.url)
    assert not (tmp_path / "tiktoken").exists()
    server.body = GOOD
    tokmill.load.load_tiktoken_bpe(server.url)
    [cached] = (tmp_path / "tiktoken").iterdir()
    cached.write_bytes(GOOD[:10])
    assert len(tokmill.load.load_tiktoken_bpe(server.url)) == 100256
    assert cached.read_bytes() == GOOD
