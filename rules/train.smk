# Training. A checkpoint is not an output, because Snakemake deletes those when a job fails.

WEIGHTS = "models/{name}/weights.safetensors"
PARSER = "parses/{name}/parser.parquet"
VECTORS = "trained/word2vec/{name}/weights.safetensors"
RECURRENT = "trained/lstm/{name}/weights.safetensors"
PROBE = "trained/probes/{name}/weights.safetensors"
ENSEMBLE = "trained/ensembles/{name}/ensemble.json"


# Fine-tune one variant under a biaffine parser.
rule train:
    input:
        unpack(study.inputs(WEIGHTS)),
    output:
        trained(WEIGHTS),
    log:
        f"{RESULTS}/logs/train/{{name}}.log",
    conda:
        MODEL_ENV
    threads: study.config.threads
    resources:
        **study.resources(WEIGHTS, gpu=True),
    shell:
        RUN_JOB


# Parse one language's test set, and count UAS and LAS.
rule parse:
    input:
        unpack(study.inputs(PARSER)),
    output:
        f"{RESULTS}/{PARSER}",
        f"{RESULTS}/parses/{{name}}/skipped.parquet",
        f"{RESULTS}/parses/{{name}}/parsed.conllu",
        f"{RESULTS}/parses/{{name}}/gold.conllu",
    log:
        f"{RESULTS}/logs/parse/{{name}}.log",
    conda:
        MODEL_ENV
    threads: study.config.threads
    resources:
        **study.resources(PARSER, gpu=True),
    shell:
        RUN_JOB


# Train skip-gram vectors.
rule train_word2vec:
    input:
        unpack(study.inputs(VECTORS)),
    output:
        trained(VECTORS),
    log:
        f"{RESULTS}/logs/train_word2vec/{{name}}.log",
    conda:
        CPU_ENV
    threads: study.config.word2vec.workers if study.config.word2vec else 1
    resources:
        **study.resources(VECTORS),
    shell:
        RUN_JOB


# Train one recurrent language model.
rule train_lstm:
    input:
        unpack(study.inputs(RECURRENT)),
    output:
        trained(RECURRENT),
    log:
        f"{RESULTS}/logs/train_lstm/{{name}}.log",
    conda:
        MODEL_ENV
    threads: study.config.threads
    resources:
        **study.resources(RECURRENT, gpu=True),
    shell:
        RUN_JOB


# Train one part-of-speech probe.
rule train_probe:
    input:
        unpack(study.inputs(PROBE)),
    output:
        trained(PROBE),
    log:
        f"{RESULTS}/logs/train_probe/{{name}}.log",
    conda:
        MODEL_ENV
    threads: study.config.threads
    resources:
        **study.resources(PROBE, gpu=True),
    shell:
        RUN_JOB


# Weigh a model's heads on the selection set, from their stored matrices.
rule train_ensemble:
    input:
        unpack(study.inputs(ENSEMBLE)),
    output:
        trained(ENSEMBLE),
    log:
        f"{RESULTS}/logs/train_ensemble/{{name}}.log",
    conda:
        CPU_ENV
    threads: study.config.threads
    resources:
        **study.resources(ENSEMBLE),
    shell:
        RUN_JOB
