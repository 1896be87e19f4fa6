"""What a GPU would meet, with only the device faked."""

import os
import runpy
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from filelock import FileLock, Timeout
from small_models import FAMILIES
from strict_device import DEVICE, StrictDevice
from support import ROOT, cli, sample
from test_hub import requests  # noqa: F401

import treelens
from treelens.methods.finetune.parser import ParserModel
from treelens.models import backend, cuda
from treelens.models.backend import Backend
from treelens.models.checkpoint import locate
from treelens.models.session import Session
from treelens.planning.plan import all_steps
from treelens.registry.methods import METHODS
from treelens.scoring.scorer import SentenceScorer
from treelens.training.examples import Example

NEVER_ON_A_GPU = {"adjacent", "random", "length_matched", "imported", "word2vec", "ensemble"}
"""The ensemble adds up on the CPU what the attention scorer gives it."""


@pytest.fixture(autouse=True)
def outside_slurm(monkeypatch):
    for name in list(os.environ):
        if name.startswith("SLURM_") or name in ("CUDA_VISIBLE_DEVICES", "USE_HUB_KERNELS"):
            monkeypatch.delenv(name)


@pytest.fixture
def strict(monkeypatch):
    """The device "cuda" is the strict one."""
    monkeypatch.setattr(
        backend, "_choose_device", lambda wanted, _: DEVICE if wanted == "cuda" else torch.device("cpu")
    )
    monkeypatch.setenv("HF_DEACTIVATE_ASYNC_LOAD", "1")  # other threads would not know the device
    return StrictDevice()


def test_the_strict_device_refuses_what_cuda_refuses(strict):
    with strict:
        here, there = torch.ones(2), torch.ones(2, device=DEVICE)
        for mistake in (lambda: here + there * 2, lambda: here[there.long()], lambda: torch.nn.Linear(2, 2)(there)):
            with pytest.raises(RuntimeError, match="two devices"):
                mistake()
        for mistake in (there.numpy, lambda: np.asarray(there[:1])):
            with pytest.raises(TypeError, match="copied to the CPU"):
                mistake()
        assert torch.nn.Linear(2, 3).to(DEVICE)(there).cpu().numpy().shape == (3,)


def test_every_scorer_and_trainer_keeps_to_its_device(strict, tmp_path):
    check = runpy.run_path(str(ROOT / "scripts/check_gpu.py"))
    check["build_models"](tmp_path, small=True)
    operations = {}
    with strict:
        for comparison in check["compare"](tmp_path, "cuda"):
            assert comparison.agrees, comparison
            operations.setdefault(comparison.job.path, (comparison.job, strict.operations))
            strict.operations = 0
    assert [path for path, (_, count) in operations.items() if not count] == []
    jobs = [job for job, _ in operations.values()]
    assert {job.step.name for job in jobs} == {name for name, step in all_steps().items() if step.gpu}
    checked = {job.settings.system.method for job in jobs if "scores" in job.outputs}
    assert {method.name for method in METHODS if method.scorer} - checked == NEVER_ON_A_GPU


@pytest.mark.slow
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("method", ["attention", "cpmi"])
def test_every_family_keeps_to_its_device(strict, model, family, method):
    expected = treelens.score(sample()[:2], method, model(family), device="cpu").matrices
    with strict:
        matrices = treelens.score(sample()[:2], method, model(family), device="cuda").matrices
    assert strict.operations
    for on_cpu, on_device in zip(expected, matrices, strict=True):
        np.testing.assert_allclose(on_device, on_cpu, atol=2e-4)


@pytest.mark.slow
def test_the_gpu_check_runs_on_a_cpu_without_any_model(tmp_path):
    environment = os.environ | {"HF_HOME": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    output = cli("check-gpu", "--device", "cpu", "--small", cwd=tmp_path, env=environment).stdout
    assert "shows nothing about any GPU" in output and "All comparisons agree" in output
    assert output.count("textbook loop") == 4 and "resumed losses" in output


def test_training_on_a_gpu_asks_the_hub_for_no_kernel(model, requests, monkeypatch):  # noqa: F811
    from transformers import modeling_utils

    asked = []
    monkeypatch.setattr(modeling_utils, "kernelize", lambda *arguments, **_: asked.append(arguments))
    examples = [Example(sample()[0], None)]
    parser = ParserModel(locate(str(model("distilbert"))), "all", examples, Backend.select("cpu"))
    monkeypatch.setattr(type(parser.encoder), "device", torch.device("cuda", 0))
    parser.eval().train()
    parser.encoder.eval().train()
    assert not parser.encoder.use_kernels and asked == [] and requests == []
    assert "USE_HUB_KERNELS" not in os.environ
    type(parser.encoder).from_pretrained(model("distilbert"))
    assert asked  # the caller's own models still get them


@pytest.mark.parametrize(
    "grant",
    [
        {"SLURM_JOB_GPUS": "0"},
        {"SLURM_STEP_GPUS": "1"},
        {"SLURM_GPUS_ON_NODE": "1"},
        {"SLURM_JOB_ID": "7", "CUDA_VISIBLE_DEVICES": "0"},
    ],
)
def test_a_job_that_was_granted_a_gpu_and_sees_none_fails(grant, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    assert Backend.select("auto").device.type == "cpu"
    with pytest.raises(treelens.TreelensError, match="sees no GPU"):
        Backend.select("cuda")
    for name, value in grant.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(treelens.TreelensError, match="was granted a GPU"):
        Backend.select("auto")
    assert Backend.select("cpu").device.type == "cpu"


@pytest.mark.parametrize(
    ("build", "driver", "cause"),
    [
        (None, "580.65", "CPU-only build"),
        ("13.0", None, "no NVIDIA driver"),
        ("13.0", "550.54.15", "driver 550.54.15 is too old.*580 or later"),
        ("12.6", "550.54.15", "check nvidia-smi"),
    ],
)
def test_the_likely_cause_is_named(build, driver, cause, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.version, "cuda", build)
    monkeypatch.setattr(cuda, "_DRIVER_VERSION", tmp_path / "version")
    if driver:
        (tmp_path / "version").write_text(f"{driver}\n")
    with pytest.raises(treelens.TreelensError, match=cause):
        Backend.select("cuda")


@pytest.fixture
def card(tmp_path, monkeypatch):
    """One GPU, on which nothing can run."""
    monkeypatch.setenv("TREELENS_CACHE", str(tmp_path))
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: SimpleNamespace(uuid="card"))
    monkeypatch.setattr(torch, "ones", lambda *_, **__: torch.zeros(1))
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda: True)


def test_a_card_that_the_build_lacks_is_named(card, monkeypatch):
    def launch(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    monkeypatch.setattr(torch, "ones", launch)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (7, 0))
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "V100")
    with pytest.raises(treelens.TreelensError, match=r"does not support the V100 \(sm_70\)"):
        Backend.select()


def is_locked(cache):
    try:
        for file in cache.glob("locks/gpu-*"):
            with FileLock(file, blocking=False):
                pass
    except Timeout:
        return True
    return False


@pytest.mark.parametrize("slurm", [{}, {"SLURM_JOB_ID": "7", "SLURM_JOB_GPUS": "0"}])
def test_a_scorer_holds_its_card_only_while_it_works(card, slurm, tmp_path, monkeypatch):
    for name, value in slurm.items():
        monkeypatch.setenv(name, value)
    seen = []

    class OnTheCard(SentenceScorer):
        def __init__(self, setup):
            super().__init__(setup)
            assert Backend.select().device == torch.device("cuda", 0)

        def matrices(self, sentence):
            with Session().active():  # as for a scorer inside a scorer, which must not wait
                Backend.select()
            seen.append(is_locked(tmp_path))
            return np.zeros((len(sentence.words),) * 2)

    run = treelens.scorer(OnTheCard)
    for _ in range(2):
        assert not is_locked(tmp_path)
        run(sample()[:1])
    assert seen == [True, True] and not is_locked(tmp_path)


def test_float32_is_exact_and_the_caller_s_settings_come_back(card):
    backends = torch.backends
    operations = [backends.cuda.matmul, backends.cudnn.rnn, backends.cudnn.conv, backends.mkldnn.matmul]

    def settings():
        return [operation.fp32_precision for operation in operations], backends.cuda.cudnn_sdp_enabled()

    torch.set_float32_matmul_precision("medium")
    try:
        before = settings()
        assert before == (["tf32", "tf32", "tf32", "bf16"], True)
        with Session().active():
            Backend.select()
            assert settings() == (["ieee"] * 4, False)
        assert settings() == before and torch.get_float32_matmul_precision() == "medium" and backends.cudnn.allow_tf32
    finally:
        torch.set_float32_matmul_precision("highest")


def test_a_caller_s_autocast_does_not_reach_a_scorer(model):
    run = treelens.scorer("cpmi", model("gpt2"), device="cpu")
    with torch.autocast("cpu"):
        inside = run(sample()[:1]).matrices
        assert torch.is_autocast_enabled("cpu")
    np.testing.assert_array_equal(inside, run(sample()[:1]).matrices)
