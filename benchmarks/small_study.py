"""A whole `treelens run` of ten small treebanks with a tiny model, on two cores, against the first release.

Such a study is nearly all start-up. Needs a git checkout, for the release and for the tests' tiny model.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
from common import hardware, timed

ROOT = Path(__file__).resolve().parents[1]
RELEASE = "377e179"
TREEBANKS = 10
SENTENCES = 10
# Neither version is charged for compiling its bytecode and its decoders, which happens once after installing.
WARM_UP = "import compileall, treelens.decoding.spanning; compileall.compile_dir(treelens.__path__[0], quiet=1)"


def write_inputs(folder):
    """Returns the study's config."""
    sys.path.insert(0, str(ROOT / "tests"))
    import small_models

    (folder / "tiny").mkdir()
    small_models.build("tiny", folder / "tiny")
    samples = sorted((ROOT / "src/treelens/corpus/sample").glob("*.conllu"))
    files = {}
    for number in range(TREEBANKS):
        sentences = samples[number % len(samples)].read_text("utf-8").strip().split("\n\n")
        file = folder / f"treebank{number}.conllu"
        file.write_text("\n\n".join(sentences[number : number + SENTENCES]) + "\n\n", "utf-8")
        files[file.stem] = str(file)
    return {"treebanks": {"files": files}, "attention": {"models": [str(folder / "tiny")]}, "device": "cpu"}


def unpack_release(folder):
    folder.mkdir()
    subprocess.run(["git", "archive", "-o", folder / "release.tar", RELEASE], cwd=ROOT, check=True)
    subprocess.run(["tar", "-xf", "release.tar"], cwd=folder, check=True)
    return folder


def children_cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run_study(label, checkout, config, folder):
    """Returns the seconds on the clock."""
    folder.mkdir()
    (folder / "study.yaml").write_text(json.dumps(config))
    environment = os.environ | {"PYTHONPATH": str(checkout / "src")}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)

    def python(*arguments):
        done = subprocess.run([sys.executable, *arguments], cwd=folder, env=environment, capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(f"{label} failed:\n{done.stderr[-4000:]}")

    python("-c", WARM_UP)
    cpu_before = children_cpu_seconds()
    seconds, _ = timed(lambda: python("-m", "treelens", "run", "--configfile", "study.yaml", "--cores", "2"))
    print(f"{label}: {seconds:.1f} s, with {children_cpu_seconds() - cpu_before:.1f} s of CPU time", flush=True)
    return seconds


def compare_tables(old_results, new_results):
    """Every column of every table that the release wrote must be unchanged. Returns how many tables there are."""
    old_files = sorted(old_results.glob("tables/*.parquet"))
    if not old_files:
        raise SystemExit("the release wrote no tables")
    for file in old_files:
        old, new = pd.read_parquet(file), pd.read_parquet(new_results / "tables" / file.name)
        pd.testing.assert_frame_equal(old, new[old.columns], check_exact=True, obj=file.name)
    return len(old_files)


if __name__ == "__main__":
    print(hardware())
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        config = write_inputs(folder)
        old_seconds = run_study(RELEASE, unpack_release(folder / "release"), config, folder / "old")
        new_seconds = run_study("this checkout", ROOT, config, folder / "new")
        tables = compare_tables(folder / "old/results", folder / "new/results")
    print(f"{old_seconds / new_seconds:.2f}x, and all {tables} tables agree")
