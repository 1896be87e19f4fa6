# Only these rules use the network. They run on the submit host, and first, so that bad input fails early.
# They have no input files: a source is known by the checksums in its `settings`, not by its place or its date.

this_step = wiring.step("fetch_treebank")


# Find or download a treebank, check it, and store a normalised copy.
rule fetch_treebank:
    input:
        unpack(this_step.inputs),  # none
        batch=this_step.batch,
    output:
        treebank=in_results("treebanks/{name}/treebank.parquet"),
        records=this_step.records,
    log:
        this_step.log,
    priority: 3
    localrule: True
    conda:
        this_step.environment
    resources:
        **this_step.resources,
    params:
        **this_step.params,
    shell:
        RUN_JOB


this_step = wiring.step("fetch_model")


# Download a model, and pin its revision and checksums.
rule fetch_model:
    input:
        unpack(this_step.inputs),  # none
        batch=this_step.batch,
    output:
        model=in_results("models/{name}/model.json"),
        records=this_step.records,
    log:
        this_step.log,
    priority: 2
    localrule: True
    conda:
        this_step.environment
    resources:
        **this_step.resources,
    params:
        **this_step.params,
    shell:
        RUN_JOB


this_step = wiring.step("fetch_file")


# Pin one of the user's own files by its checksum.
rule fetch_file:
    input:
        unpack(this_step.inputs),  # none
        batch=this_step.batch,
    output:
        file=in_results("files/{name}/file.json"),
        records=this_step.records,
    log:
        this_step.log,
    priority: 2
    localrule: True
    conda:
        this_step.environment
    resources:
        **this_step.resources,
    params:
        **this_step.params,
    shell:
        RUN_JOB
