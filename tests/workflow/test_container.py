"""`--sdm apptainer`, with a real Apptainer and a bare image that is lent this machine's Python."""

import os
import shutil
import sys
from pathlib import Path

import pytest
from support import Study, need, record, sample_text


def bare_image(folder):
    """Returns the folders to bind. It holds nothing of treelens, of the study or of the caches."""
    for name in ("usr", "etc", "proc", "sys", "dev", "tmp", "var/tmp", "root", ".singularity.d/env"):
        (folder / name).mkdir(parents=True)
    for name in ("bin", "lib", "lib64"):
        (folder / name).symlink_to(f"usr/{name}")
    (folder / ".singularity.d/env/90-environment.sh").write_text(f"export PATH={Path(sys.executable).parent}:$PATH\n")
    return ["/usr", sys.prefix, sys.base_prefix]


@pytest.mark.slow
def test_jobs_run_in_the_container_and_find_their_data_models_and_caches(model, tmp_path):
    need(shutil.which("apptainer"), "apptainer is not on PATH")
    (tmp_path / "data").mkdir()
    (tmp_path / "data/b.conllu").write_text(sample_text("fr", 0, 4), "utf-8")
    study = Study.small(tmp_path / "study", attention={"models": [str(model("tiny"))]}, device="cpu")
    study.config["treebanks"]["files"]["b"] = str(tmp_path / "data/b.conllu")
    study.run("--sdm", "apptainer", check=False)
    assert "there is no container image treelens.sif" in study.last.stderr and "treelens.def" in study.last.stderr

    study.config["container"] = str(tmp_path / "image")
    lent = ",".join(bare_image(tmp_path / "image"))
    environment = os.environ | {"APPTAINER_BIND": lent, "XDG_CACHE_HOME": str(tmp_path / "cache")}
    environment.pop("TREELENS_CACHE", None)
    # Without the usual mounts, a job sees only what treelens binds.
    options = "--apptainer-args=--userns --no-mount tmp --writable-tmpfs --hostname inside"
    study.run("--sdm", "apptainer", options, "--until", "score", env=environment)
    scores = list(study.results.glob("systems/attention/**/scores.parquet"))
    assert [record(path)["host"] for path in scores] == ["inside"] * 2
    assert list((tmp_path / "cache/treelens/trials").iterdir())
