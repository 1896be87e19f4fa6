# `score_light` then reads the vectors, as its `file`.

this_step = wiring.step("train_word2vec")


# Train skip-gram vectors.
rule train_word2vec:
    input:
        train=this_step.chosen("train"),  # each treebanks/LANGUAGE/treebank.parquet
        text=this_step.chosen("text"),  # each files/NAME/file.json
    output:
        weights=in_results("trained/word2vec/{name}/weights.safetensors"),
        loss=in_results("trained/word2vec/{name}/loss.parquet"),
        training=in_results("trained/word2vec/{name}/training.parquet"),
        skipped=in_results("trained/word2vec/{name}/skipped.parquet"),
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
