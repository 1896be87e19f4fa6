# From minimal pairs to judgements. {name} is MODEL/SET/FILE.

this_step = wiring.step("judge")


# Store the log probability of both sentences of each pair in one file.
rule judge:
    input:
        pairs=this_step.chosen("pairs"),  # files/NAME/file.json
        model=this_step.chosen("model"),  # models/MODEL/model.json
        batch=this_step.batch,
    output:
        judgements=in_results("judgements/{name}/judgements.parquet"),
        skipped=in_results("judgements/{name}/skipped.parquet"),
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
