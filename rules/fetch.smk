# Only these rules use the network. They run on the submit host, and first, so that bad input fails early.

TREEBANK = "treebanks/{name}/treebank.parquet"
MODEL = "models/{name}/model.json"
FILE = "files/{name}/file.json"


# Find or download a treebank, check it, and store a normalised copy.
rule fetch_treebank:
    input:
        unpack(study.inputs(TREEBANK)),
    output:
        f"{RESULTS}/{TREEBANK}",
    log:
        f"{RESULTS}/logs/fetch_treebank/{{name}}.log",
    priority: 3
    localrule: True
    conda:
        CPU_ENV
    resources:
        **study.resources(TREEBANK),
    shell:
        RUN_JOB


# Download a model, and pin its revision and checksums.
rule fetch_model:
    input:
        unpack(study.inputs(MODEL)),
    output:
        f"{RESULTS}/{MODEL}",
    log:
        f"{RESULTS}/logs/fetch_model/{{name}}.log",
    priority: 2
    localrule: True
    conda:
        CPU_ENV
    resources:
        **study.resources(MODEL),
    shell:
        RUN_JOB


# Pin one of the user's own files by its checksum.
rule fetch_file:
    input:
        unpack(study.inputs(FILE)),
    output:
        f"{RESULTS}/{FILE}",
    log:
        f"{RESULTS}/logs/fetch_file/{{name}}.log",
    priority: 2
    localrule: True
    conda:
        CPU_ENV
    resources:
        **study.resources(FILE),
    shell:
        RUN_JOB
