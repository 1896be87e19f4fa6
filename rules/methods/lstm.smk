# Recurrent language models of whole words.

this_step = wiring.step("train_lstm")


# Train one architecture, until it stops improving.
rule train_lstm:
    input:
        train=this_step.chosen("train"),  # each treebanks/LANGUAGE/treebank.parquet
        text=this_step.chosen("text"),  # each files/NAME/file.json
        validation=this_step.chosen("validation"),  # each treebanks/LANGUAGE/treebank.parquet
    output:
        weights=in_results("trained/lstm/{name}/weights.safetensors"),
        loss=in_results("trained/lstm/{name}/loss.parquet"),
        training=in_results("trained/lstm/{name}/training.parquet"),
        skipped=in_results("trained/lstm/{name}/skipped.parquet"),
        records=this_step.records,
    log:
        this_step.log,
    conda:
        this_step.environment
    threads: this_step.threads
    resources:
        **this_step.resources,
    params:
        **this_step.params,
    shell:
        RUN_JOB


this_step = wiring.step("score_lstm")


# Score a treebank with it.
rule score_lstm:
    input:
        treebank=this_step.reads("treebanks/{language}/treebank.parquet"),
        file=this_step.chosen("file"),  # trained/lstm/MODEL/weights.safetensors
        batch=this_step.batch,
    output:
        scores=droppable(in_results("systems/lstm/{name}/scores.parquet")),
        records=this_step.records,
    log:
        this_step.log,
    conda:
        this_step.environment
    threads: this_step.threads
    resources:
        **this_step.resources,
    params:
        **this_step.params,
    shell:
        RUN_JOB
