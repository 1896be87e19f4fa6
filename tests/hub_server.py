"""A stand-in for the Hugging Face hub, on this machine."""

import hashlib
import json
from http.server import BaseHTTPRequestHandler
from urllib.parse import urlparse

COMMIT = "c0ffee" * 6 + "0123"
TOKENIZER = {"tokenizer_config.json": "{}", "vocab.txt": "a", "bpe.codes": "a"}
MODEL = {"config.json": '{"model_type": "bert"}', **TOKENIZER}
UNNEEDED = dict.fromkeys(["README.md", "model_old.safetensors", "pytorch_model.bin", "onnx/config.json"], "x")
UNNEEDED |= {"corpus.txt": "x", "trainer_state.json": "{}", "train.py": "x"}
OWN_CODE = {"config.json": '{"auto_map": {"AutoModel": "mine.Model"}}', "mine.py": "x", "table.json": "{}"}
SHARDS = {"model.safetensors.index.json": '{"weight_map": {"a": "one.safetensors"}}', "one.safetensors": "1"}
ADAPTER = {"adapter_config.json": '{"base_model_name_or_path": "lab/whole"}', "adapter_model.safetensors": "a"}
REPOSITORIES = {
    "lab/whole": MODEL | UNNEEDED | {"model.safetensors": "w"},
    "lab/mirrored": MODEL | {"model.safetensors": "w"},
    "lab/gated": MODEL | {"model.safetensors": "w"},
    "lab/sharded": MODEL | UNNEEDED | SHARDS,
    "lab/old": MODEL | {"pytorch_model.bin": "w"},
    "lab/custom": MODEL | OWN_CODE | {"model.safetensors": "w"},
    "lab/adapter": ADAPTER,
    "lab/merged": ADAPTER | MODEL | {"model.safetensors": "merged"},
}


class Hub(BaseHTTPRequestHandler):
    def answer(self, status, body="", headers=()):
        self.send_response(status)
        for name, value in [*headers, ("Content-Length", len(body))]:
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body.encode() if isinstance(body, str) else body)

    def do_GET(self):
        self.server.requests.append(self.path)
        owner, name, *rest = urlparse(self.path).path.removeprefix("/api/models").strip("/").split("/")
        files = REPOSITORIES.get(f"{owner}/{name}")
        action, revision, *path = rest or ["revision", "main"]
        if self.server.limits(self.path):
            self.answer(429, headers=[("Retry-After", "17")])
        elif files is None:
            self.answer(401, headers=[("X-Error-Code", "RepoNotFound")])
        elif revision not in ("main", COMMIT):
            self.answer(404, headers=[("X-Error-Code", "RevisionNotFound")])
        elif action == "revision":
            siblings = [{"rfilename": file} for file in files]
            commit = "0" * 40 if name == "mirrored" else COMMIT  # a mirror's listing may be of another commit
            self.answer(200, json.dumps({"id": f"{owner}/{name}", "sha": commit, "siblings": siblings}))
        elif action == "tree":
            tree = [{"type": "file", "path": file, "size": len(text), "oid": oid(text)} for file, text in files.items()]
            self.answer(200, json.dumps(tree))
        elif name == "gated" and self.headers.get("Authorization") != "Bearer made-up":
            self.answer(401, headers=[("X-Error-Code", "GatedRepo")])
        elif "/".join(path) not in files:
            self.answer(404, headers=[("X-Error-Code", "EntryNotFound"), ("X-Repo-Commit", COMMIT)])
        else:
            text = files["/".join(path)]
            self.answer(200, text, [("X-Repo-Commit", COMMIT), ("ETag", f'"{oid(text)}"')])

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


def oid(text):
    return hashlib.sha1(text.encode()).hexdigest()
