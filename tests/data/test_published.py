import hashlib
import io
import os
import re
import shutil
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from PIL import Image

from data.official_formats import encoded, write_eurosat, write_files, write_resisc45
from fedorbit.data.download import Download
from fedorbit.data.published import EuroSat, Resisc45


@pytest.fixture(autouse=True)
def no_real_addresses(monkeypatch):
    for source in (EuroSat, Resisc45):
        local = [Download(f"unused:/{real.file_name}", real.md5) for real in source.downloads]
        monkeypatch.setattr(source, "downloads", tuple(local))


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Stands in for both of EuroSAT's addresses. `replies` says how each behaves.

    Like Zenodo, it turns away the user agent of `requests`. As a proxy, it lets nothing through.
    """
    body = write_eurosat(tmp_path / "served.zip", 2).read_bytes()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append(self.path)
            reply = server.replies.get(self.path, "whole")
            if "python-requests" in self.headers["User-Agent"]:
                reply = "forbidden"
            self.send_response({"absent": 404, "forbidden": 403}.get(reply, 200))
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write({"whole": body, "wrong": body[::-1]}.get(reply, body[:999]))

        def do_CONNECT(self):
            self.send_error(407)

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.replies = [], {}
        address, md5 = f"http://127.0.0.1:{server.server_port}", hashlib.md5(body).hexdigest()
        mirrors = (Download(f"{address}/new.zip", md5), Download(f"{address}/old.zip", md5))
        monkeypatch.setattr(EuroSat, "downloads", mirrors)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_every_usual_layout_gives_one_data_set(prepare, said, tmp_path):
    write_files(tmp_path / "torchvision", {"other/a/1.png": b"another data set"})
    paths = [
        write_eurosat(tmp_path / "downloads/EuroSAT_RGB.zip", 2),
        tmp_path / "downloads",
        write_eurosat(tmp_path / "EuroSAT.zip", 2, root="2750"),
        write_eurosat(tmp_path / "unpacked", 2),
        tmp_path / "unpacked/EuroSAT_RGB",
        write_eurosat(tmp_path / "torchvision", 2, root="eurosat/2750"),
        tmp_path / "torchvision/eurosat",
    ]
    [digest] = {prepare("eurosat", path).digest for path in paths}
    assert said[-1] == "This copy of EuroSAT has 20 images, not 27,000"
    assert prepare("eurosat", paths[0], image_size=32).digest != digest


def test_something_else_is_not_taken_for_eurosat(refusal, tmp_path):
    tile = encoded(np.zeros((32, 32, 3), np.uint8))
    small = {f"{name}/1.png": tile for name in EuroSat.class_names.split()}
    assert "not 64 x 64" in refusal("eurosat", write_files(tmp_path / "small", small))
    path = write_eurosat(tmp_path / "set", 1)
    assert "is not NWPU-RESISC45" in refusal("resisc45", path)
    write_files(path, {"EuroSAT_RGB/Desert/1.png": tile})
    assert "is not EuroSAT: it has a class Desert" in refusal("eurosat", path)
    shutil.rmtree(path / "EuroSAT_RGB/River")
    assert "is not EuroSAT: it has no class River" in refusal("eurosat", path)


def test_resisc45_is_shrunk_to_32(prepare, tmp_path):
    path = write_resisc45(tmp_path / "NWPU-RESISC45.zip", 1)
    dataset = prepare("resisc45", path)
    assert dataset.images.shape == (45, 32, 32, 3)
    assert dataset.class_names[::44] == ("airplane", "wetland")
    with zipfile.ZipFile(path) as archive:
        last = Image.open(io.BytesIO(archive.read("NWPU-RESISC45/wetland/wetland_001.jpg")))
    assert np.array_equal(dataset.images[44], last.resize((32, 32), Image.Resampling.BILINEAR))


def test_a_download_happens_once(prepare, server, cache):
    assert prepare("eurosat").images.shape == (20, 64, 64, 3)
    assert prepare("eurosat", image_size=16).image_shape == (16, 16, 3)
    shutil.rmtree(cache / "downloads")
    prepare("eurosat")
    assert server.requests == ["/new.zip"]


def test_a_damaged_download_is_fetched_again(prepare, server, cache):
    write_files(cache / "downloads", {"new.zip": b"damaged"})
    assert len(prepare("eurosat").labels) == 20
    prepare("eurosat", image_size=16)
    assert server.requests == ["/new.zip"]
    assert (cache / "downloads/new.zip").read_bytes() == b"damaged", "it may be the user's"


def test_the_second_address_is_tried(prepare, server):
    server.replies["/new.zip"] = "absent"
    assert len(prepare("eurosat").labels) == 20
    assert server.requests == ["/new.zip", "/old.zip"]


@pytest.mark.parametrize(
    ("reply", "reason"), [("absent", "HTTP 404"), ("wrong", "checksum"), ("cut", "connection")]
)
def test_a_failed_download_keeps_nothing(refusal, server, cache, reply, reason):
    server.replies = {"/new.zip": reply, "/old.zip": reply}
    message = refusal("eurosat")
    assert reason in message
    assert "set data.path" in message
    assert not list(cache.glob("downloads/*"))


def test_no_network(refusal, server):
    server.shutdown()
    server.server_close()
    assert "(no connection); fetch it another way, and set data.path" in refusal("eurosat")


def test_each_address_is_named_with_its_own_failure(refusal, server):
    server.replies = {"/new.zip": "absent", "/old.zip": "wrong"}
    assert re.search(r"new.zip \(HTTP 404\) or .*old.zip \(its checksum", refusal("eurosat"))


@pytest.mark.parametrize(
    ("proxy", "reason"),
    [
        ("http://me:hunter2@127.0.0.1:{port}", "the proxy did not answer, or refused"),
        ("http://me:hunter2@127.0.0.1:port", "the proxy's address is malformed"),
        ("gopher://127.0.0.1:{port}", "the proxy's address is malformed"),
        ("socks9://127.0.0.1:{port}", "SOCKS"),
        ("", "REQUESTS_CA_BUNDLE"),
    ],
)
def test_a_proxy_or_tls_failure_is_not_a_wrong_checksum(
    refusal, server, monkeypatch, proxy, reason
):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("https_proxy", proxy.format(port=server.server_port))
    secure = Download(f"https://127.0.0.1:{server.server_port}/new.zip", "0")
    monkeypatch.setattr(EuroSat, "downloads", (secure,))
    message = refusal("eurosat")
    assert reason in message
    assert "checksum" not in message and "hunter2" not in message


@pytest.mark.slow
def test_real_eurosat(prepare, said, real_data, tmp_path):
    dataset = prepare("eurosat", real_data / "EuroSAT_RGB.zip")
    assert said == ["Decoding 27,000 images"]
    assert dataset.images.shape == (27_000, 64, 64, 3)
    counts = [3000, 3000, 3000, 2500, 2500, 2000, 2500, 3000, 2500, 3000]
    assert list(np.bincount(dataset.labels)) == counts
    shutil.unpack_archive(real_data / "EuroSAT_RGB.zip", tmp_path)
    assert prepare("eurosat", tmp_path).digest == dataset.digest
    with Image.open(tmp_path / "EuroSAT_RGB/Forest/Forest_1.jpg") as first_forest:
        assert np.array_equal(dataset.images[3000], first_forest)
