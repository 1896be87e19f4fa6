"""What jobs ask for, and the limits that they share."""

import json
import os
import sys
from types import SimpleNamespace

import pytest
from support import Study, record
from wide_study import wide_config

from treelens import TreelensError
from treelens.core.section import changed_keys, validated
from treelens.plan.config import Cluster
from treelens.plan.study import Plan, load_config
from treelens.report.write import _run_forked
from treelens.workflow import resources
from treelens.workflow.resources import cgroup_limits, slurm_limits


@pytest.mark.parametrize(
    ("membership", "files", "limits"),
    [
        ("0::/", {"memory.max": "500"}, [500]),
        ("0::/job/step", {"job/step/memory.max": "max", "job/memory.max": "300", "other/memory.max": "1"}, [300]),
        ("0::/job/step", {"job/step/memory.max": "200", "job/memory.max": "300"}, [200, 300]),
        ("5:cpu:/other\n4:memory:/job\n0::/", {"memory/job/memory.limit_in_bytes": "400"}, [400]),
        ("4:memory:/named/by/the/host", {"memory/memory.limit_in_bytes": "600"}, [600]),
        ("0::/job", {}, []),
    ],
)
def test_every_cgroup_above_the_process_limits_it(tmp_path, membership, files, limits):
    (tmp_path / "cgroup").write_text(membership + "\n")
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content + "\n")
    assert list(cgroup_limits(tmp_path / "cgroup", tmp_path)) == limits


@pytest.mark.parametrize(
    ("environment", "mebibytes"),
    [
        ({}, []),
        ({"SLURM_MEM_PER_NODE": "0", "SLURM_CPUS_ON_NODE": "4"}, []),
        ({"SLURM_MEM_PER_NODE": "3000", "SLURM_CPUS_ON_NODE": "4"}, [3000]),
        ({"SLURM_MEM_PER_CPU": "500", "SLURM_CPUS_ON_NODE": "4"}, [2000]),
    ],
)
def test_an_allocation_limits_memory(environment, mebibytes):
    assert [limit / 2**20 for limit in slurm_limits(environment)] == mebibytes


@pytest.mark.parametrize(
    "keys",
    [{"gpu_model": name} for name in ("a100", "a100_80gb", "1g.5gb", "a100-80gb", "a 100", "a100:2")]
    + [{"gres": gres} for gres in ("gpu", "gpu:1", "gpu:a100:1", "shard:4G", "gpu:a100-80gb:1", "gpu:1,tmp:2")],
)
def test_the_config_refuses_just_what_the_slurm_plugin_would(keys):
    from snakemake.iocontainers import Namedlist
    from snakemake_executor_plugin_slurm.utils import set_gres_string
    from snakemake_interface_common.exceptions import WorkflowError

    try:
        set_gres_string(SimpleNamespace(resources=Namedlist(fromdict=keys)))
    except WorkflowError:
        with pytest.raises(TreelensError, match=r"config key cluster\.\w+: .*cannot submit.*cluster.constraint"):
            validated(Cluster, keys, "cluster")
    else:
        assert changed_keys(validated(Cluster, keys, "cluster")) == keys


def test_a_gpu_is_asked_for_in_one_way():
    with pytest.raises(TreelensError, match="gres or gpu_model, not both"):
        validated(Cluster, {"gres": "gpu:1", "gpu_model": "a100"}, "cluster")


def test_every_kind_of_job_can_say_what_it_needs(model, tmp_path):
    for job in Plan(load_config(wide_config(tmp_path, model("tiny")))).graph.jobs():
        asked = [request(job, tmp_path, 1) for request in (resources.memory_mb, resources.minutes, resources.threads)]
        assert min(asked) >= 1, job.path


@pytest.mark.parametrize(
    ("model_mb", "treebank_mb", "threads"), [(1, 0.1, 1), (20, 5, 4), (700, 0.01, 4), (None, 0.01, 4)]
)
def test_only_brief_work_with_a_small_model_gets_one_thread(tmp_path, model_mb, treebank_mb, threads):
    plan = Plan(load_config({"treebanks": {"bundled": ["en"]}, "attention": {"models": ["m"]}}))
    job = plan.job("systems/attention/m/pretrained/en/scores.parquet")
    treebank, pin = tmp_path / job.inputs["treebank"], tmp_path / job.inputs["model"]
    for file in (treebank, pin):
        file.parent.mkdir(parents=True)
    treebank.write_bytes(bytes(int(treebank_mb * 1e6)))
    if model_mb:
        pin.write_text(json.dumps({"weight_bytes": model_mb * 10**6}))
    assert resources.threads(job, tmp_path, 4) == threads


@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
@pytest.mark.parametrize("granted", ["1", "2", "4,2"])
def test_figures_are_drawn_on_the_granted_cores_and_their_errors_come_back(granted, monkeypatch):
    def fail():
        raise TreelensError("the disk is full")

    monkeypatch.setenv("OMP_NUM_THREADS", granted)
    numbers, processes = zip(*_run_forked([lambda n=n: (n, os.getpid()) for n in range(5)]), strict=True)
    assert numbers == (0, 1, 2, 3, 4)
    assert (os.getpid() not in processes) == (granted == "2" and sys.platform == "linux")
    with pytest.raises(TreelensError, match="the disk is full"):
        _run_forked([int, fail])


@pytest.mark.slow
def test_threads_follow_a_model_that_is_fetched_in_the_same_run(model, tmp_path):
    study = Study.small(tmp_path, threads=2, attention={"models": [str(model("tiny"))]})
    study.run("--until", "score")
    (scores,) = study.results.glob("systems/attention/**/scores.parquet")
    assert record(scores)["facts"]["threads"] == 1
