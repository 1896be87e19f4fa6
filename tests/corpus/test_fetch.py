import hashlib
import threading
import time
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
    known = {"sha256": hashlib.sha256(DATA).hexdigest(), "licence": "CC BY-SA 3.0"}
    monkeypatch.setattr(UdTreebank, "known", property(lambda self: known if self == ENGLISH else {}))


@pytest.fixture
def server(tmp_path, monkeypatch):
    """`server.answers[path]` lists each request's answer: a body, a status, (status, Retry-After), or `cut`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.asked.append(self.path)
            answer = (self.server.answers.get(self.path) or [404]).pop(0)
            if isinstance(answer, int):
                return self.send_error(answer)
            if isinstance(answer, tuple):
                self.send_response(answer[0])
                self.send_header("Retry-After", answer[1])
                return self.end_headers()
            self.send_response(200)
            self.send_header("Content-Length", len(DATA if answer == "cut" else answer))
            self.end_headers()
            return self.wfile.write(DATA[:5] if answer == "cut" else answer)

    with HTTPServer(("127.0.0.1", 0), Handler) as running:
        running.answers, running.asked, running.waits = {}, [], []
        threading.Thread(target=running.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("TREELENS_UD_URL", f"http://127.0.0.1:{running.server_port}")
        monkeypatch.setenv("TREELENS_CACHE", str(tmp_path))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(time, "sleep", running.waits.append)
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


@pytest.mark.parametrize("status", [429, 503])
def test_retry_after_is_honoured_and_announced(server, caplog, status):
    server.answers[URL] = [(status, "17"), DATA]
    assert fetch.fetch(ENGLISH, None)[0].read_bytes() == DATA
    assert server.waits == [17] and "wait 17 s" in caplog.text


@pytest.mark.parametrize(
    ("failure", "tries", "cause"), [(503, 3, "HTTP 503"), (403, 1, "HTTP 403"), ("cut", 3, "broke")]
)
def test_a_lasting_failure_is_named_after_at_most_three_tries(server, failure, tries, cause):
    server.answers[URL] = [failure] * 20
    with pytest.raises(TreelensError, match=cause):
        fetch.fetch(ENGLISH, None)
    assert server.asked == [URL] * tries


def test_a_damaged_cached_file_is_downloaded_again(server):
    server.answers[URL] = [DATA, DATA]
    fetch.fetch(ENGLISH, None)[0].write_text("damaged")
    assert fetch.fetch(ENGLISH, None)[0].read_bytes() == DATA


def serve_parts(server, folder, stem, parts):
    names = [f"{stem}-{part}.conllu" for part in parts.split()]
    server.answers |= {f"{folder}/{name}": [DATA] for name in names}
    server.answers[f"{folder}/README.md"] = [b"License: CC0"]
    return names


@pytest.mark.parametrize("parts", ["c l m v", "a-1 a-2 b-1 b-2", "ca ct ft la lt ma mt st va wt0 wt1 wt2"])
def test_a_split_training_set_is_fetched_whole_and_only_once(server, parts):
    treebank = identify("Czech-PDTC:train", "2.18")
    names = serve_parts(server, "/UD_Czech-PDTC/r2.18", "cs_pdtc-ud-train", parts)
    files = fetch.fetch(treebank, None)
    assert [file.name for file in files] == names
    server.asked.clear()
    assert fetch.fetch(treebank, None) == fetch.find_in_cache(treebank) == files
    assert server.asked == []


def test_an_interrupted_download_does_not_pass_for_the_whole_split(server):
    treebank = identify("Czech-PDT:train", "2.4")
    names = serve_parts(server, "/UD_Czech-PDT/r2.4", "cs_pdt-ud-train", "c l")
    server.answers[f"/UD_Czech-PDT/r2.4/{names[1]}"] = [403, DATA]
    with pytest.raises(TreelensError, match="HTTP 403"):
        fetch.fetch(treebank, None)
    assert fetch.find_in_cache(treebank) == []
    assert [file.name for file in fetch.fetch(treebank, None)] == names


@pytest.mark.parametrize("stated", [2, 3])
def test_a_training_set_that_lacks_a_part_is_refused_from_the_cache_too(server, stated):
    serve_parts(server, "/UD_Czech-PDT/r2.4", "cs_pdt-ud-train", "c l")
    statistics = f"<total><sentences>9</sentences></total>\n<train><sentences>{stated}</sentences></train>"
    server.answers["/UD_Czech-PDT/r2.4/stats.xml"] = [statistics.encode()]
    treebank = identify("Czech-PDT:train", "2.4")
    for _ in range(2):
        if stated == 2:
            assert len(fetch.fetch(treebank, None)) == 2
        else:
            with pytest.raises(TreelensError, match="only 2 of its 3 sentences.*treebanks.files"):
                fetch.fetch(treebank, None)


def test_looking_in_the_cache_uses_no_network(server):
    assert fetch.find_in_cache(ENGLISH) == [] and server.asked == []
    server.answers[URL] = [DATA]
    assert fetch.fetch(ENGLISH, None) == fetch.find_in_cache(ENGLISH)


PLACES = [
    ("Czech-PDT", "2.16", "UD_Czech-PDTC/cs_pdtc-ud-test.conllu"),
    ("cs_pdtc", "2.15", "UD_Czech-PDT/cs_pdt-ud-test.conllu"),
    ("Old_Russian-RNC", "2.8", "UD_Old_East_Slavic-RNC/orv_rnc-ud-test.conllu"),
    ("Old_East_Slavic-RNC", "2.7", "UD_Old_Russian-RNC/orv_rnc-ud-test.conllu"),
    ("Turkish-IMST", "2.1", "UD_Turkish/tr-ud-test.conllu"),
    ("Turkish-IMST", "2.1", "UD_Turkish-IMST/tr-ud-test.conllu"),
    ("UD_Turkish", "1.3", "UD_Turkish/tr-ud-test.conllu"),
    ("Portuguese-GSD:dev", "2.0", "UD_Portuguese-BR/pt_br-ud-dev.conllu"),
    ("English-Newer", "2.25", "UD_English-Newer/en_newer-ud-test.conllu"),
    ("New_Tongue-Abc/xnt_abc:dev", "2.25", "UD_New_Tongue-Abc/xnt_abc-ud-dev.conllu"),
    ("UD_New_Tongue-Abc/xnt_abc-ud-dev.conllu", "2.25", "UD_New_Tongue-Abc/xnt_abc-ud-dev.conllu"),
]


@pytest.mark.parametrize(("name", "release", "place"), PLACES)
def test_a_renamed_old_or_new_treebank_is_found_on_a_server_and_in_a_mirror(server, tmp_path, name, release, place):
    treebank = identify(name, release)
    server.answers["/" + place.replace("/", f"/r{release}/")] = [DATA]
    assert [file.read_bytes() for file in fetch.fetch(treebank, None)] == [DATA]
    file = tmp_path / "mirror" / f"r{release}" / place
    file.parent.mkdir(parents=True)
    file.write_bytes(DATA)
    assert fetch.fetch(treebank, tmp_path / "mirror") == [file]


@pytest.mark.parametrize(
    ("name", "release", "message"),
    [
        ("Portuguese-GSD", "2.12", "release 2.12 lacks this treebank, which is in .*2.11, 2.13"),
        ("English-PUD:dev", "2.4", "not every treebank has every split"),
        ("English-ETW", "2.4", "UD has no UD_English-ETW.*did you mean 'English-EWT'"),
        ("New_Tongue-Abc", "2.25", "in full as 'UD_New_Tongue-Abc/CODE_abc'"),
    ],
)
def test_a_treebank_that_cannot_be_found_is_explained(server, name, release, message):
    with pytest.raises(TreelensError, match=message):
        fetch.fetch(identify(name, release), None)


@pytest.mark.parametrize(
    ("readme", "answer", "expected"),
    [
        ("README.md", b"# Summary\nLicense: CC BY-NC 4.0\n", "CC BY-NC 4.0"),
        ("README.txt", b"License: CC BY-NC 4.0\r\nGenre: news\r\n", "CC BY-NC 4.0"),
        ("README.md", 403, None),
    ],
)
def test_a_downloaded_treebank_has_the_licence_in_its_readme(server, caplog, readme, answer, expected):
    treebank = identify("Welsh-CCG", "2.18")
    server.answers["/UD_Welsh-CCG/r2.18/cy_ccg-ud-test.conllu"] = [DATA]
    server.answers[f"/UD_Welsh-CCG/r2.18/{readme}"] = [answer]
    (file,) = fetch.fetch(treebank, None)
    assert fetch.licence(treebank, file) == expected
    assert ("licence of UD_Welsh-CCG" in caplog.text) == (expected is None)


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
