# From matrices to trees to counts. These rules know nothing of models.

TREES = "systems/{name}/trees.parquet"
UUAS = "systems/{name}/uuas.parquet"


# Decode every channel in every way that the config lists.
rule decode:
    input:
        unpack(study.inputs(TREES)),
    output:
        f"{RESULTS}/{TREES}",
        f"{RESULTS}/systems/{{name}}/sentences.parquet",
        f"{RESULTS}/systems/{{name}}/excerpt.parquet",
    log:
        f"{RESULTS}/logs/decode/{{name}}.log",
    conda:
        CPU_ENV
    resources:
        **study.resources(TREES),
    shell:
        RUN_JOB


# Count the gold edges that the trees contain.
rule evaluate:
    input:
        unpack(study.inputs(UUAS)),
    output:
        f"{RESULTS}/{UUAS}",
        f"{RESULTS}/systems/{{name}}/relations.parquet",
        f"{RESULTS}/systems/{{name}}/counts.parquet",
        f"{RESULTS}/systems/{{name}}/arc_lengths.parquet",
    log:
        f"{RESULTS}/logs/evaluate/{{name}}.log",
    conda:
        CPU_ENV
    resources:
        **study.resources(UUAS),
    shell:
        RUN_JOB
