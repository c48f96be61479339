"""The real download code, against a server on this machine."""

import hashlib
import io
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib import resources

import pytest
import yaml

from entrolab import EntrolabError, load_corpus
from entrolab.corpora.named import named_corpus

CONTENT = "é".encode() * 505


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def zipped(content):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("set/text", content)
        archive.writestr("../escaped", "outside")
    return buffer.getvalue()


FILES = {"/good": CONTENT, "/wrong": CONTENT[::-1], "/cut": CONTENT, "/good.zip": zipped(CONTENT)}
FILES |= {"/wrong.zip": zipped(b"other"), "/page.zip": b"<html>"}


@pytest.fixture
def server():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            served.requests.append(self.path)
            if self.path not in FILES:
                return self.send_error(403)
            self.send_response(200)
            self.send_header("Content-Length", str(len(FILES[self.path])))
            self.end_headers()
            self.wfile.write(FILES[self.path][: 100 if self.path == "/cut" else None])

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as served:
        served.requests, served.url = [], f"http://127.0.0.1:{served.server_port}"
        threading.Thread(target=served.serve_forever, args=[0.01]).start()
        yield served
        served.shutdown()


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("ENTROLAB_DATA", str(tmp_path / "data"))
    return tmp_path / "data"


def corpus(server, address, **settings):
    file = {"path": "set/text", "sha256": sha256(CONTENT)}
    if address.endswith(".zip"):
        return named_corpus("set", {"all": file}, {"url": server.url + address}, **settings)
    return named_corpus("set", {"all": file | {"url": server.url + address}}, **settings)


@pytest.mark.parametrize("address", ["/good", "/good.zip"])
def test_a_good_file_is_downloaded_once(server, folder, address):
    for _ in range(2):
        assert corpus(server, address).split("all").data == CONTENT
    assert server.requests == [address]
    assert (folder / "set/text").read_bytes() == CONTENT
    assert not list(folder.parent.rglob("escaped"))


@pytest.mark.parametrize(
    ("address", "cause"),
    [
        ("/forbidden", "403"),
        ("/cut", "100 bytes read, 910 more"),
        ("/wrong", "SHA256"),
        ("/wrong.zip", "SHA-256"),
        ("/page.zip", "not a zip"),
    ],
)
def test_a_bad_download_leaves_no_file_and_says_what_to_put_where(server, folder, address, cause):
    with pytest.raises(EntrolabError, match=f"{cause}.*Put .* at {folder}"):
        corpus(server, address).split("all")
    assert not (folder / "set/text").exists()
    assert not list(folder.rglob("*.part"))


def test_a_file_with_no_checksum_is_verified_through_its_archive(server, folder):
    def read(checksum):
        archive = {"url": server.url + "/good.zip", "sha256": checksum}
        return named_corpus("set", {"all": {"path": "set/text"}}, archive).split("all").data

    (folder / "set").mkdir(parents=True)
    (folder / "set/text").write_text("edited")
    assert read(sha256(FILES["/good.zip"])) == CONTENT
    with pytest.raises(EntrolabError, match="SHA-256"):
        read(sha256(b"another"))


def test_an_edited_file_is_refused_and_kept(server, folder):
    (folder / "set").mkdir(parents=True)
    (folder / "set/text").write_text("edited")
    with pytest.raises(EntrolabError, match="not the published file"):
        corpus(server, "/good").split("all")
    assert (folder / "set/text").read_text() == "edited"


def test_a_benchmark_is_cut_at_exact_bytes(server, folder):
    found = corpus(server, "/good", cut_by_bytes=True)
    assert [len(found.split(name)) for name in ("train", "valid", "test")] == [909, 50, 51]


def test_every_named_corpus_is_pinned_and_credited():
    configs = [
        yaml.safe_load(f.read_text())
        for f in (resources.files("entrolab.conf") / "corpus").iterdir()
    ]
    named = [config for config in configs if "files" in config]
    assert len(named) >= 8
    for config in named:
        assert load_corpus(config["name"]).name == config["name"]
        assert config["licence"]
        assert config["citation"]
        for file in config["files"].values():
            assert len(
                (file if "sha256" in file else config["archive"]).get("sha256", "")
            ) == 64 or (config["name"].startswith("simplebooks") and config["archive"]["size"])


def test_the_raw_test_split_needs_no_training_file(data):
    path = data("wikitext-2-raw/wiki.test.raw")
    assert load_corpus("wikitext2_raw").split("test").sha256 == sha256(path.read_bytes())
