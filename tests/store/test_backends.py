"""S3 servers and file systems that misbehave. The server is a minimal mock on loopback."""

import errno
import os
import threading
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

from tailsmith import InputError, StoreError, UnavailableError
from tailsmith.locations import open_location
from tailsmith.s3 import RetryingS3FileSystem
from tailsmith.store import Store
from tailsmith.store.leases import Lease, is_abandoned
from tests.support.seaweed import build_s3_environment, use_s3_environment

STORE_URL = "s3://bucket/store"


class MockS3Server(ThreadingHTTPServer):
    """Holds one bucket in memory. Tests set its attributes to inject faults."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), MockS3Handler)
        self.objects = {}  # (content, modification time) by key
        self.clock_offset = timedelta(0)
        self.honours_if_none_match = True
        self.truncated_download_count = 0
        self.error = None  # the HTTP status and the code that every request gets

    def get_time(self):
        return datetime.now(UTC) + self.clock_offset


class MockS3Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def date_time_string(self, timestamp=None):
        return format_datetime(self.server.get_time(), usegmt=True)

    def handle_request(self):
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        url = urlsplit(self.path)
        key = url.path.removeprefix("/bucket/")
        if self.server.error:
            self.send_s3_error(*self.server.error)
        elif self.command == "PUT":
            self.put_object(key, content)
        elif "list-type" in url.query:
            self.list_objects(parse_qs(url.query)["prefix"][0])
        elif key in self.server.objects:
            self.get_object(self.server.objects[key][0])
        else:
            self.send_s3_error(404, "NoSuchKey")

    do_GET = do_HEAD = do_PUT = handle_request

    def get_object(self, content):
        first, _, last = self.headers.get("Range", "0-").removeprefix("bytes=").partition("-")
        self.send_body(200, content[int(first) : int(last) + 1 if last else None])

    def put_object(self, key, content):
        is_conditional = self.server.honours_if_none_match and "If-None-Match" in self.headers
        if is_conditional and key in self.server.objects:
            self.send_s3_error(412, "PreconditionFailed")
        else:
            self.server.objects[key] = (content, self.server.get_time())
            self.send_body(200, b"")

    def list_objects(self, prefix):
        entries = "".join(
            f"<Contents><Key>{key}</Key><Size>{len(content)}</Size>"
            f"<LastModified>{modified.isoformat()}</LastModified></Contents>"
            for key, (content, modified) in self.server.objects.items()
            if key.startswith(prefix)
        )
        self.send_body(200, f"<ListBucketResult>{entries}</ListBucketResult>".encode())

    def send_s3_error(self, status, code):
        self.send_body(status, f"<Error><Code>{code}</Code><Message>x</Message></Error>".encode())

    def send_body(self, status, body):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET" and self.server.truncated_download_count:
            self.server.truncated_download_count -= 1
            self.close_connection = True
            body = body[: len(body) // 2]
        if self.command != "HEAD":
            self.wfile.write(body)


@pytest.fixture
def s3_server(monkeypatch):
    with MockS3Server() as server:
        endpoint = f"http://127.0.0.1:{server.server_port}"
        use_s3_environment(monkeypatch, build_s3_environment(endpoint, "key", "secret"))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
    RetryingS3FileSystem.clear_instance_cache()


def test_store_is_refused_before_any_write_when_server_ignores_if_none_match(s3_server):
    s3_server.honours_if_none_match = False
    with pytest.raises(InputError, match=r"^store: s3://bucket does not honour If-None-Match"):
        Store(STORE_URL).write("a", b"content")
    assert list(s3_server.objects) == ["store/.probe"]


def test_store_is_refused_when_server_does_not_implement_if_none_match(s3_server):
    s3_server.error = (501, "NotImplemented")
    with pytest.raises(InputError, match="If-None-Match"):
        Store(STORE_URL).create_if_absent("a", b"content")


@pytest.mark.parametrize("offset_minutes", [-10, 10])
def test_lease_expires_by_server_clock(s3_server, offset_minutes):
    s3_server.clock_offset = timedelta(minutes=offset_minutes)
    store = Store(STORE_URL)
    assert Lease(machine="elsewhere").try_acquire(store, "drafts/run")
    assert not is_abandoned(store, "drafts/run")
    s3_server.clock_offset += timedelta(minutes=6)
    assert is_abandoned(store, "drafts/run")


def test_truncated_download_is_retried_until_timeout(s3_server, monkeypatch):
    content = bytes(range(256))
    store = Store(STORE_URL)
    store.write("a", content)
    s3_server.truncated_download_count = 1
    assert store.read("a") == content

    s3_server.truncated_download_count = 1
    filesystem, path = open_location(store.get_url("a"))
    with filesystem.open(path, "rb") as stream:
        assert stream.read() == content

    s3_server.truncated_download_count = 100
    monkeypatch.setenv("TAILSMITH_S3_TIMEOUT", "0")
    with pytest.raises(UnavailableError, match="s3://bucket"):
        store.read("a")


def test_truncated_download_of_large_object_is_retried(s3_server):
    content = bytes(51 * 2**20)  # s3fs downloads an object over 50 MiB by other code, in ranges
    s3_server.objects["store/a"] = (content, s3_server.get_time())
    s3_server.truncated_download_count = 1
    assert Store(STORE_URL).read("a") == content


@pytest.mark.parametrize("operation", [Store.read_if_present, Store.exists, Store.list_names])
@pytest.mark.parametrize(
    ("status", "code", "cause"),
    [
        (403, "AccessDenied", "s3:ListBucket"),
        (403, "RequestTimeTooSkewed", "clock differs"),
        (400, "ExpiredToken", "renew AWS_SESSION_TOKEN"),
        (403, "InvalidAccessKeyId", "check AWS_ACCESS_KEY_ID"),
    ],
)
def test_refusal_names_its_cause(s3_server, operation, status, code, cause):
    s3_server.error = (status, code)
    with pytest.raises(PermissionError, match=cause):
        operation(Store(STORE_URL), "a")


def test_error_names_missing_hard_links(tmp_path, monkeypatch):
    def refuse_link(*_):
        raise OSError(errno.EPERM, os.strerror(errno.EPERM))

    monkeypatch.setattr(os, "link", refuse_link)
    with pytest.raises(StoreError, match="does not support hard links"):
        Store(tmp_path).create_if_absent("a", b"content")
    assert list(tmp_path.iterdir()) == []
