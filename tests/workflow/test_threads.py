"""`treelens score` analyses on one thread while it decodes on another."""

import sys
from importlib import metadata
from types import ModuleType

from support import SAMPLE, command

from treelens.store.provenance import Recipe, Recorder

WATCHING_IMPORTS = """
import sys, threading
from treelens.cli import main

class Watcher:
    def find_spec(self, name, path, target=None):
        if threading.current_thread() is not threading.main_thread():
            print("imported on another thread:", name)

sys.meta_path.insert(0, Watcher())
main()
"""


def test_a_record_is_written_while_a_library_is_half_imported(monkeypatch, tmp_path):
    for name in ("numba", "pandas"):
        monkeypatch.setitem(sys.modules, name, ModuleType(name))
    libraries = Recorder(Recipe("rule")).record(tmp_path / "file")["libraries"]
    assert (libraries["numba"], libraries["pandas"]) == (metadata.version("numba"), metadata.version("pandas"))


def test_only_the_main_thread_imports(model, tmp_path):
    options = ["--method", "attention", "--model", model("tiny"), "--out", tmp_path]
    printed = command(sys.executable, "-c", WATCHING_IMPORTS, "score", SAMPLE / "en.conllu", *options).stdout
    assert (tmp_path / "directed.parquet").exists() and "imported on another thread" not in printed
