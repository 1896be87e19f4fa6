# Fine-tuning. The checkpoint is not an output, because Snakemake deletes those when a job fails.

WEIGHTS = "models/{name}/weights.safetensors"
PARSER = "parses/{name}/parser.parquet"


# Fine-tune one variant under a biaffine parser.
rule train:
    input:
        unpack(study.inputs(WEIGHTS)),
    output:
        f"{RESULTS}/{WEIGHTS}",
        f"{RESULTS}/models/{{name}}/loss.parquet",
        f"{RESULTS}/models/{{name}}/skipped.parquet",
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
