"""From sentences to matrices."""

BASELINE = "systems/baselines/{name}/scores.parquet"
ATTENTION = "systems/attention/{name}/scores.parquet"
SHARDS = "systems/cpmi/{name}/shards.json"
SHARD = "systems/cpmi/{name}/shards/{shard}.parquet"
CPMI = "systems/cpmi/{name}/scores.parquet"


rule score_baseline:
    """Score a treebank without a model."""
    input:
        unpack(study.inputs(BASELINE)),
    output:
        f"{RESULTS}/{BASELINE}",
    log:
        f"{RESULTS}/logs/score_baseline/{{name}}.log",
    conda:
        CPU_ENV
    resources:
        **study.resources(BASELINE),
    shell:
        RUN_JOB


rule score:
    """Store every attention head's matrices."""
    input:
        unpack(study.inputs(ATTENTION)),
    output:
        matrices(f"{RESULTS}/{ATTENTION}"),
    log:
        f"{RESULTS}/logs/score/{{name}}.log",
    conda:
        MODEL_ENV
    threads: study.config.threads
    resources:
        **study.resources(ATTENTION, gpu=True),
    shell:
        RUN_JOB


rule plan_shards:
    """Print CPMI's expected cost, and split the sentences evenly by it."""
    input:
        unpack(study.inputs(SHARDS)),
    output:
        f"{RESULTS}/{SHARDS}",
    log:
        f"{RESULTS}/logs/plan_shards/{{name}}.log",
    priority: 1
    localrule: True
    conda:
        CPU_ENV
    resources:
        **study.resources(SHARDS),
    shell:
        RUN_JOB


rule score_shard:
    """Compute CPMI for one shard."""
    input:
        unpack(study.inputs(SHARD)),
    output:
        temp(f"{RESULTS}/{SHARD}"),
    log:
        f"{RESULTS}/logs/score_shard/{{name}}/{{shard}}.log",
    conda:
        MODEL_ENV
    threads: study.config.threads
    resources:
        **study.resources(SHARD, gpu=True),
    shell:
        RUN_JOB


rule merge_shards:
    """Put the shards back in file order."""
    input:
        unpack(study.inputs(CPMI)),
    output:
        matrices(f"{RESULTS}/{CPMI}"),
    log:
        f"{RESULTS}/logs/merge_shards/{{name}}.log",
    conda:
        CPU_ENV
    resources:
        **study.resources(CPMI),
    shell:
        RUN_JOB
