# Fine-tuning under a parser. `score` then reads the attention of the fine-tuned weights.
# What training saves in order to resume is not an output, because Snakemake deletes those when a job fails.

this_step = wiring.step("train_trial")


# Train briefly at one learning rate.
rule train_trial:
    input:
        train=this_step.chosen("train"),  # each treebanks/LANGUAGE/treebank.parquet
        model=this_step.chosen("model"),  # models/MODEL/model.json
    output:
        trials=in_results("trials/{name}/trials.parquet"),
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


this_step = wiring.step("train_snapshot")


# Train up to a snapshot, and hand the state on.
rule train_snapshot:
    input:
        train=this_step.chosen("train"),  # each treebanks/LANGUAGE/treebank.parquet
        model=this_step.chosen("model"),  # models/MODEL/model.json
        trial=this_step.chosen("trial"),  # each trials/MODEL/VARIANT/RATE/trials.parquet, if there are several rates
        start=this_step.chosen("start"),  # snapshots/MODEL/VARIANT/STEP/state.safetensors, of the snapshot before
    output:
        weights=in_results("snapshots/{name}/weights.safetensors"),
        state=in_results("snapshots/{name}/state.safetensors"),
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


this_step = wiring.step("train")


# Train one variant to the end. {name} is MODEL/VARIANT.
rule train:
    input:
        train=this_step.chosen("train"),  # each treebanks/LANGUAGE/treebank.parquet
        model=this_step.chosen("model"),  # models/MODEL/model.json
        trial=this_step.chosen("trial"),  # each trials/MODEL/VARIANT/RATE/trials.parquet, if there are several rates
        start=this_step.chosen("start"),  # snapshots/MODEL/VARIANT/STEP/state.safetensors, of the snapshot before
    output:
        weights=in_results("models/{name}/weights.safetensors"),
        loss=in_results("models/{name}/loss.parquet"),
        training=in_results("models/{name}/training.parquet"),
        skipped=in_results("models/{name}/skipped.parquet"),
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


this_step = wiring.step("parse")


# Parse a test set, and count UAS and LAS.
rule parse:
    input:
        treebank=this_step.chosen("treebank"),  # the test set's treebanks/LANGUAGE/treebank.parquet
        weights=this_step.chosen("weights"),  # models/MODEL/VARIANT/weights.safetensors
        model=this_step.chosen("model"),  # models/MODEL/model.json
        batch=this_step.batch,
    output:
        parser=in_results("parses/{name}/parser.parquet"),
        skipped=in_results("parses/{name}/skipped.parquet"),
        parsed=in_results("parses/{name}/parsed.conllu"),
        gold=in_results("parses/{name}/gold.conllu"),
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
