"""The SLURM profile on a real cluster of two nodes."""

import os
import re
import shlex
import shutil
import sys
from contextlib import chdir

import pytest
from support import ROOT, SAMPLE, Study, assert_same_tables, cli, command, need, record, run_jobs

from treelens.workflow import slurm as plugin_fix

CLUSTER, NODE = ROOT / "tests/slurm/cluster.sh", ROOT / "tests/slurm/node.sh"
POLLING = ["--slurm-init-seconds-before-status-checks", "1", "--seconds-between-status-checks", "1"]
GPU_RULES = ("score", "score_shard", "train", "parse")

# Once a GPU job has begun its work, its node dies. The config is edited before the node returns, while jobs wait.
MISHAPS = f"""
    until find out/logs -name '*.log' 2>/dev/null | grep -qE 'logs/(score|score_shard|train)/'; do sleep 0.1; done
    {shlex.quote(str(NODE))} lose gpu1
    cp edited.yaml study.yaml
    {shlex.quote(str(NODE))} start gpu1
"""
EDITED = """
results: out
treebanks: {files: {other: c.conllu}, sample: 2}
cluster: {cpu_partition: missing, gpu_partition: missing}
"""


@pytest.fixture(autouse=True)
def slurm():
    need(os.geteuid() == 0, "the test cluster needs root")
    for program in ("slurmctld", "slurmd", "munged", "sbatch", "ip"):
        need(shutil.which(program, path=f"{os.environ['PATH']}:/usr/sbin"), f"{program} is not installed")


def run_command(study, *more):
    return study.arguments("--profile", str(ROOT / "profiles/slurm"), *POLLING, *more)


def submitted_jobs(state_folder):
    return [dict(re.findall(r"(\w+)=(\S*)", line)) for line in (state_folder / "jobs").read_text().splitlines()]


@pytest.mark.slow
def test_a_study_survives_a_lost_node_and_an_edited_config_and_equals_the_local_one(finished, model, tmp_path):
    study = Study.create(tmp_path / "study", model("tiny"))
    study.config["cluster"] = {"cpu_partition": "cpu", "gpu_partition": "gpu", "gpu_model": "fake"}
    (study.folder / "edited.yaml").write_text(EDITED)
    # Were the site to requeue, SLURM would start the lost job again itself, as it does a preempted one below.
    script = f"({MISHAPS}) & {shlex.join(run_command(study, '--slurm-no-requeue'))}"
    command(CLUSTER, tmp_path, "sh", "-c", script, cwd=study.folder, timeout=900)

    jobs = submitted_jobs(tmp_path)
    by_id, ids_by_rule = {job["JobId"]: job for job in jobs}, {}
    for path in study.results.rglob("*.provenance.json"):
        made = record(str(path).removesuffix(".provenance.json"))
        rule = made["rule"]
        ids_by_rule.setdefault(rule, set()).add(made["slurm_job_id"])
        if rule in ("fetch_treebank", "fetch_model", "plan_shards"):
            assert (made["host"], made["slurm_job_id"]) == ("submit", None), rule
            continue
        if rule == "report":  # whose records name no machine
            continue
        job, on_gpu = by_id[made["slurm_job_id"]], rule in GPU_RULES
        assert (job["Partition"], made["host"]) == (("gpu", "gpu1") if on_gpu else ("cpu", "cpu1")), rule
        assert ("gpu:fake:1" in job.get("TresPerJob", "")) == on_gpu, rule
    assert ids_by_rule["aggregate"] == {max(by_id, key=int)}  # so the report had no job of its own
    assert len(ids_by_rule["decode"]) < len(list(study.results.rglob("trees.parquet")))
    assert len(ids_by_rule["score_shard"]) == 1 < len(list(study.results.glob("logs/score_shard/**/*.log")))

    assert {job["JobState"] for job in jobs} == {"COMPLETED", "NODE_FAIL"}
    for lost in [job for job in jobs if job["JobState"] == "NODE_FAIL"]:
        (retried,) = [job for job in jobs if job["Comment"] == lost["Comment"] and job is not lost]
        assert retried["JobState"] == "COMPLETED" and retried["TimeLimit"] > lost["TimeLimit"]
    assert (study.folder / "study.yaml").read_text() == EDITED
    assert_same_tables(study.results, finished.results)
    cli("audit", study.results)


# Training is held still once it has saved, until an urgent job has taken its node, in each of two ways.
PREEMPTIONS = """
    saved=out/models/tiny/value/checkpoint.safetensors
    touch since
    for mode in CANCEL REQUEUE; do
        scontrol update PartitionName=gpu PreemptMode=$mode
        until [ $saved -nt since ]; do sleep 0.05; done
        pkill -STOP -f '^[^ ]*python[^ ]* [^ ]*run_job.py train '
        srun --partition=urgent --exclusive --job-name=urgent touch since
    done
"""


@pytest.mark.slow
def test_training_that_is_preempted_in_both_ways_resumes_and_uses_up_no_attempt(model, tmp_path):
    finetune = {"model": str(model("tiny")), "train_languages": "a", "languages": "a", "variants": "value"}
    finetune |= {"steps": 60, "batch_size": 2, "checkpoint_seconds": 0}
    study = Study.small(tmp_path / "study", finetune=finetune, cluster={"cpu_partition": "cpu", "gpu_partition": "gpu"})
    with chdir(study.folder):
        unbroken = study.folder / run_jobs(study.config | {"results": "unbroken"})
    run = run_command(study, "out/models/tiny/value/weights.safetensors", "--retries", "0")
    command(CLUSTER, tmp_path, "bash", "-c", f"({PREEMPTIONS}) & {shlex.join(run)}", cwd=study.folder, timeout=600)

    cancelled, requeued = sorted(
        (job for job in submitted_jobs(tmp_path) if job["JobName"] != "urgent"), key=lambda job: int(job["JobId"])
    )
    assert (cancelled["JobState"], requeued["JobState"], requeued["Restarts"]) == ("PREEMPTED", "COMPLETED", "1")
    assert cancelled["TimeLimit"] == requeued["TimeLimit"]
    assert record(study.results / "models/tiny/value/weights.safetensors")["facts"]["resumed_after_step"] > 1
    assert "train/tiny/value" not in study.run_here()
    assert_same_tables(study.results, unbroken)


def test_only_a_job_that_has_left_the_queue_counts_as_preempted(monkeypatch):
    states = {"1": "PREEMPTED", "2": "PREEMPTED", "3": "NODE_FAIL", "4": "CANCELLED by 0"}
    monkeypatch.setattr(plugin_fix, "_in_the_queue", lambda name: {"2", "3"})
    assert list(plugin_fix.settled_states(states, "run").values()) == ["PREEMPTED", "PENDING", "PENDING", "CANCELLED"]


@pytest.mark.slow
def test_a_job_that_cannot_use_the_gpu_that_slurm_granted_fails(model, tmp_path):
    score = [sys.executable, "-m", "treelens", "score", SAMPLE / "en.conllu", "--method", "attention"]
    score += ["--model", model("tiny"), "--out", "out"]
    environment = os.environ | {"SHOW_DUMMY_GPUS": "1"}
    srun = ["srun", "--partition=gpu", "--gpus=1"]
    done = command(CLUSTER, tmp_path, *srun, *score, cwd=tmp_path, env=environment, timeout=200, check=False)
    assert done.returncode and "was granted a GPU, but torch sees none" in done.stderr


@pytest.mark.slow
def test_gres_and_constraint_reach_slurm(model, tmp_path):
    cluster = {"gpu_partition": "gpu", "gres": "gpu:fake:1", "constraint": "large-memory"}
    study = Study.small(tmp_path / "study", attention={"models": [str(model("tiny"))]}, cluster=cluster)
    command(CLUSTER, tmp_path, *run_command(study, "--until", "score"), cwd=study.folder, timeout=300)

    (job,) = submitted_jobs(tmp_path)
    assert (job["JobState"], job["Features"]) == ("COMPLETED", "large-memory")
    assert job["TresPerNode"].endswith("gpu:fake:1") and "TresPerJob" not in job


@pytest.mark.slow
def test_a_node_has_no_route_out_and_an_allocation_limits_local_memory(tmp_path):
    limit = "from treelens.workflow.resources import machine_memory_mb; print(machine_memory_mb())"
    batch = ["sbatch", "--wait", "--output=limit", "--cpus-per-task=3", "--mem-per-cpu=100"]
    batch += ["--wrap", shlex.join([sys.executable, "-c", limit])]
    script = f"srun --nodes=2 ip route >routes && {shlex.join(batch)}"
    command(CLUSTER, tmp_path, "sh", "-c", script, cwd=tmp_path, timeout=100)
    assert [route.split()[0] for route in (tmp_path / "routes").read_text().splitlines()] == ["10.0.0.0/24"] * 2
    assert int((tmp_path / "limit").read_text()) == int(0.9 * 300 * 2**20 / 1e6)
