"""The SLURM profile on a real cluster of one node."""

import os
import re
import shlex
import shutil

import pytest
from support import ROOT, Study, assert_same_tables, cli, command, need, record

# The first job to reach a GPU is cancelled while it runs.
CANCEL = """
    until job=$(squeue --noheader --partition gpu --states R --format %i | head -1); [ -n "$job" ]; do sleep 0.2; done
    scancel "$job"
"""


@pytest.mark.slow
def test_a_study_on_the_cluster_survives_a_cancelled_job_and_equals_the_local_one(finished, model, tmp_path):
    need(os.geteuid() == 0, "the test cluster needs root")
    for program in ("slurmctld", "slurmd", "munged", "sbatch", "ip"):
        need(shutil.which(program, path=f"{os.environ['PATH']}:/usr/sbin"), f"{program} is not installed")
    study = Study.create(tmp_path / "study", model("tiny"))
    study.config["cluster"] = {"cpu_partition": "cpu", "gpu_partition": "gpu", "gpu_model": "fake"}
    polling = ["--slurm-init-seconds-before-status-checks", "2", "--seconds-between-status-checks", "2"]
    run = shlex.join(study.arguments("--profile", str(ROOT / "profiles/slurm"), *polling))
    command(ROOT / "tests/slurm/cluster.sh", tmp_path, "sh", "-c", f"({CANCEL}) & {run}", cwd=study.folder, timeout=900)

    jobs = [dict(re.findall(r"(\w+)=(\S*)", line)) for line in (tmp_path / "jobs").read_text().splitlines()]
    by_id, ids = {job["JobId"]: job for job in jobs}, {}
    for path in study.results.rglob("*.provenance.json"):
        own = record(str(path).removesuffix(".provenance.json"))
        ids.setdefault(own["rule"], set()).add(own["slurm_job_id"])
    assert ids.pop("fetch_treebank") == ids.pop("fetch_model") == ids.pop("plan_shards") == {None}
    for rule, own in ids.items():
        on_gpu = rule in ("score", "score_shard", "train", "parse")
        for job in map(by_id.get, own):
            assert job["Partition"] == ("gpu" if on_gpu else "cpu"), rule
            assert ("gpu:fake:1" in job.get("TresPerJob", "") + job.get("TresPerNode", "")) == on_gpu, rule
    assert ids["aggregate"] == ids["report"]
    assert ids["decode"] == ids["evaluate"] and len(ids["decode"]) < len(list(study.results.rglob("trees.parquet")))

    (cancelled,) = [job for job in jobs if job["JobState"] == "CANCELLED"]
    (retried,) = [job for job in jobs if job["Comment"] == cancelled["Comment"] and job is not cancelled]
    assert retried["JobState"] == "COMPLETED" and retried["TimeLimit"] > cancelled["TimeLimit"]
    assert_same_tables(study.results, finished.results)
    cli("audit", study.results)
