# From sentences to matrices.

BASELINE = "systems/baselines/{name}/scores.parquet"
ATTENTION = "systems/attention/{name}/scores.parquet"
SHARDS = "systems/cpmi/{name}/shards.json"
SHARD = "systems/cpmi/{name}/shards/{shard}.parquet"
CPMI = "systems/cpmi/{name}/scores.parquet"
LSTM = "systems/lstm/{name}/scores.parquet"
LIGHT = "systems/{name}/scores.parquet"


# Score a treebank without a model.
rule score_baseline:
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


# Store every attention head's matrices.
rule score:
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


# Print CPMI's expected cost, and split the sentences evenly by it.
rule plan_shards:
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


# Compute CPMI for one shard.
rule score_shard:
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


# Put the shards back in file order.
rule merge_shards:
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


# Compute CPMI with a recurrent model.
rule score_lstm:
    input:
        unpack(study.inputs(LSTM)),
    output:
        matrices(f"{RESULTS}/{LSTM}"),
    log:
        f"{RESULTS}/logs/score_lstm/{{name}}.log",
    conda:
        MODEL_ENV
    threads: study.config.threads
    resources:
        **study.resources(LSTM, gpu=True),
    shell:
        RUN_JOB


# Score from vectors, from stored attention or from someone else's matrices.
rule score_light:
    input:
        unpack(study.inputs(LIGHT)),
    output:
        matrices(f"{RESULTS}/{LIGHT}"),
    log:
        f"{RESULTS}/logs/score_light/{{name}}.log",
    wildcard_constraints:
        name="(word2vec|ensemble|imported)/.+",
    conda:
        CPU_ENV
    resources:
        **study.resources(LIGHT),
    shell:
        RUN_JOB
