"""What jobs ask for, and the limits that they share."""

import json
import os
import sys
from functools import cache
from types import SimpleNamespace

import pytest
import transformers as hf
from architectures import loader_of
from support import SAMPLE, Study, record
from wide_study import wide_config

from treelens import TreelensError
from treelens.core.section import changed_keys, validated
from treelens.models.loading.weight_counts import count_weights
from treelens.plan.config import Cluster
from treelens.plan.study import Plan, load_config
from treelens.processes import granted_cores, map_forked
from treelens.workflow import gpu_rates, resources
from treelens.workflow import study as planned_study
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
        asked = [request([job], tmp_path, 1) for request in (resources.memory_mb, resources.minutes, resources.threads)]
        assert min(asked) >= 1, job.path


def scoring_job(root, model_folder=None, pinned=None, treebank_mb=0.5, **keys):
    """With its inputs in place. Only the header of a file of weights is ever read."""
    plan = Plan(load_config({"treebanks": {"bundled": ["en"]}, "attention": {"models": ["m"]}, **keys}))
    job = plan.job("systems/attention/m/pretrained/en/scores.parquet")
    treebank, pin = root / job.inputs["treebank"], root / job.inputs["model"]
    for file in (treebank, pin):
        file.parent.mkdir(parents=True, exist_ok=True)
    treebank.write_bytes(bytes(int(treebank_mb * 1e6)))
    if model_folder:
        pin.write_text(json.dumps({"folder": str(model_folder), **(pinned or {})}))
    return job


def header_of(folder, weights, dtype="F32"):
    header = json.dumps({"layers.0.weight": {"dtype": dtype, "shape": [1000, int(weights) // 1000]}}).encode()
    (folder / "model.safetensors").write_bytes(len(header).to_bytes(8, "little") + header)
    (folder / "config.json").write_text("{}")
    return folder


@pytest.mark.parametrize(
    ("weights", "treebank_mb", "threads"), [(2e5, 0.1, 1), (5e6, 5, 4), (2e8, 0.01, 4), (0, 0.01, 4)]
)
def test_only_brief_work_with_a_small_model_gets_one_thread(tmp_path, weights, treebank_mb, threads):
    job = scoring_job(tmp_path, weights and header_of(tmp_path, weights), treebank_mb=treebank_mb)
    assert resources.threads([job], tmp_path, 4) == threads


@pytest.mark.parametrize(("stored_as", "file_gb"), [("F32", 32), ("BF16", 16), ("F8_E4M3", 8)])
def test_memory_and_cards_follow_the_weights_as_they_are_held(tmp_path, stored_as, file_gb, monkeypatch):
    def asked(precision, parts=()):
        pinned = {"weight_bytes": file_gb * 1e9, "other_parts": parts}
        job = scoring_job(tmp_path, header_of(tmp_path, 8e9, stored_as), pinned, precision=precision)
        return resources.memory_mb([job], tmp_path, 1), [resources.gpus([job], tmp_path, gb) for gb in (16, None, 80)]

    monkeypatch.setattr(gpu_rates, "_measured", list)
    (narrow, narrow_cards), (wide, wide_cards) = asked("bfloat16"), asked("float32")
    for asked_mb, held_gb in [(narrow, 16), (wide, 32)]:
        assert 1.3 < (asked_mb / 1000 - (0 if held_gb == file_gb else file_gb)) / held_gb < 1.5
    assert (narrow_cards, wide_cards) == ([2, 1, 1], [3, 2, 1])
    assert asked("bfloat16", [{"kind": "adapter"}]) == (wide, wide_cards)


@pytest.mark.parametrize(
    ("gres", "for_two"),
    [("gpu", "gpu:2"), ("gpu:1", "gpu:2"), ("gpu:a100:1", "gpu:a100:2"), ("gpu:a100", "gpu:a100:2")]
    + [("gpu:4", "gpu:4"), ("shard:4G", "shard:4G")],
)
def test_a_gres_asks_for_as_many_cards_as_are_needed(gres, for_two):
    assert (resources.gres_for(gres, 1), resources.gres_for(gres, 2)) == (gres, for_two)


@pytest.mark.parametrize("kind", ["llama", "qwen3_moe", "mixtral", "mistral3"])
def test_weights_are_counted_as_transformers_loads_and_runs_them(architecture, kind):
    network = loader_of(hf.AutoConfig.from_pretrained(architecture(kind))).from_pretrained(architecture(kind))
    config, counts = network.config.get_text_config(), count_weights(architecture(kind))
    assert counts.held == sum(weight.numel() for weight in network.parameters() if weight.ndim > 1)
    assert counts.in_experts == sum(each.numel() for name, each in network.named_parameters() if ".experts." in name)
    in_layers = dict(network.get_decoder().layers.named_parameters())
    experts = getattr(config, "num_local_experts", 0)
    met = sum(
        weight.numel() * (config.num_experts_per_tok / experts if ".experts." in name else 1)
        for name, weight in in_layers.items()
        if weight.ndim > 1
    )
    assert counts.per_piece == max(met, 12 * config.num_hidden_layers * config.hidden_size**2)


def test_time_on_a_gpu_follows_the_slowest_card_that_was_measured(tmp_path, monkeypatch):
    def work_minutes(on_gpu):
        return resources.minutes([job], tmp_path, 1, on_gpu) - 11  # which is for starting up

    monkeypatch.setenv("TREELENS_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(gpu_rates, "_measured", cache(gpu_rates._measured.__wrapped__))
    job = scoring_job(tmp_path, treebank_mb=20)
    assert (work_minutes(on_gpu=False), work_minutes(on_gpu=True)) == (200, 40)
    gpu_rates.keep(gpu_rates.MeasuredCard("fast", 80, {"score": 100}))
    gpu_rates.keep(gpu_rates.MeasuredCard("slow", 16, {"score": 40}))
    assert (work_minutes(on_gpu=False), work_minutes(on_gpu=True), gpu_rates.memory_gb()) == (200, 10, 16)


def test_names_that_a_mac_s_disk_would_confuse_are_refused_there(tmp_path, monkeypatch):
    config = {
        "results": str(tmp_path),
        "treebanks": {"files": dict.fromkeys(["Mine", "mine"], str(SAMPLE / "en.conllu"))},
    }
    monkeypatch.setattr(planned_study, "sys", SimpleNamespace(platform="linux"))
    assert planned_study.Study(config).plan.graph.jobs()
    planned_study.sys.platform = "darwin"
    with pytest.raises(TreelensError, match="would be one file on a Mac"):
        planned_study.Study(config)


@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
@pytest.mark.parametrize("granted", ["1", "2", "4,2"])
def test_work_is_forked_onto_the_granted_cores_and_its_errors_come_back(granted, monkeypatch):
    def fail(item):
        raise TreelensError("the disk is full")

    monkeypatch.setenv("OMP_NUM_THREADS", granted)
    numbers, processes = zip(*map_forked(lambda n: (n, os.getpid()), range(5), granted_cores()), strict=True)
    assert numbers == (0, 1, 2, 3, 4)
    assert (os.getpid() not in processes) == (granted == "2" and sys.platform == "linux")
    with pytest.raises(TreelensError, match="the disk is full"):
        list(map_forked(fail, range(2), granted_cores()))


@pytest.mark.slow
def test_threads_follow_a_model_that_is_fetched_in_the_same_run(model, tmp_path):
    study = Study.small(tmp_path, threads=2, attention={"models": [str(model("tiny"))]})
    study.run("--until", "score")
    (scores,) = study.results.glob("systems/attention/**/scores.parquet")
    assert record(scores)["facts"]["threads"] == 1
