import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from support import conllu

from treelens import TreelensError
from treelens.corpus import fetch
from treelens.corpus.catalogue import UdTreebank, identify

DATA = conllu(["a", "b"]).encode()
ENGLISH = identify("en", "2.4")
URL = "/UD_English-PUD/r2.4/en_pud-ud-test.conllu"


@pytest.fixture(autouse=True)
def known_checksum(monkeypatch):
    known = {"sha256": hashlib.sha256(DATA).hexdigest()}
    monkeypatch.setattr(UdTreebank, "known", property(lambda self: known if self == ENGLISH else {}))


@pytest.fixture
def server(tmp_path, monkeypatch):
    """`server.answers[path]` lists what each request gets in turn: a body, a status, or `cut`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            answer = (self.server.answers.get(self.path) or [404]).pop(0)
            if isinstance(answer, int):
                return self.send_error(answer)
            self.send_response(200)
            self.send_header("Content-Length", len(DATA if answer == "cut" else answer))
            self.end_headers()
            return self.wfile.write(DATA[:5] if answer == "cut" else answer)

    with HTTPServer(("127.0.0.1", 0), Handler) as running:
        running.answers = {}
        threading.Thread(target=running.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("TREELENS_UD_URL", f"http://127.0.0.1:{running.server_port}")
        monkeypatch.setenv("TREELENS_CACHE", str(tmp_path))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(fetch.time, "sleep", lambda _: None)
        yield running
        running.shutdown()


@pytest.mark.parametrize("failure", [503, "cut", b"other bytes"])
def test_a_download_is_retried_and_then_cached(server, failure):
    server.answers[URL] = [failure, failure, DATA]
    (file,) = fetch.fetch(ENGLISH, None)
    assert file.read_bytes() == DATA
    assert fetch.fetch(ENGLISH, None) == [file]  # the server would now say 404


def test_a_wrong_checksum_is_never_cached(server, tmp_path):
    server.answers[URL] = [b"other bytes"] * 3
    with pytest.raises(TreelensError, match="checksum is wrong"):
        fetch.fetch(ENGLISH, None)
    assert not [path for path in (tmp_path / "ud").rglob("*") if path.is_file()]


def test_offline_it_says_how_to_supply_the_file(server):
    server.shutdown()
    server.server_close()
    with pytest.raises(TreelensError, match="no connection.*r2.4/UD_English-PUD/en_pud-ud-test.conllu.*UD_MIRROR"):
        fetch.fetch(ENGLISH, None)


def test_a_split_training_set_is_fetched_whole(server):
    names = [f"cs_pdt-ud-train-{part}.conllu" for part in "clv"]
    server.answers = {f"/UD_Czech-PDT/r2.4/{name}": [DATA] for name in names}
    assert [file.name for file in fetch.fetch(identify("Czech-PDT:train", "2.4"), None)] == names
    with pytest.raises(TreelensError, match="UD has no UD_Czech-Nope"):
        fetch.fetch(identify("Czech-Nope", "2.4"), None)


@pytest.mark.parametrize(("layout", "given"), [("r2.4", "."), ("ud-treebanks-v2.4", "."), ("ud-treebanks-v2.4",) * 2])
def test_a_mirror_or_an_official_release_serves_its_own_release_only(tmp_path, layout, given):
    file = tmp_path / layout / "UD_English-PUD/en_pud-ud-test.conllu"
    file.parent.mkdir(parents=True)
    file.write_bytes(DATA)
    assert fetch.fetch(ENGLISH, tmp_path / given) == [file]
    with pytest.raises(TreelensError, match="lacks"):
        fetch.fetch(identify("en", "2.7"), tmp_path / given)
    file.write_bytes(DATA * 2)
    with pytest.raises(TreelensError, match="checksum"):
        fetch.fetch(ENGLISH, tmp_path / given)


@pytest.mark.parametrize("name", ["English-EWT", "UD_English-EWT", "en_ewt", "english-ewt:test"])
def test_a_treebank_has_several_spellings(name):
    assert identify(name, "r2.4") == UdTreebank("2.4", "UD_English-EWT", "en", "test")
