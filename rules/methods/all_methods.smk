# For the table of a model's methods side by side.

this_step = wiring.step("decode_for_comparison")


# Decode a system under the protocol that the model's other methods share.
rule decode_for_comparison:
    input:
        treebank=this_step.reads("treebanks/{language}/treebank.parquet"),
        scores=this_step.reads("systems/{name}/scores.parquet"),
        batch=this_step.batch,
    output:
        trees=in_results("systems/{name}/common_protocol.parquet"),
        records=this_step.records,
    log:
        this_step.log,
    conda:
        this_step.environment
    resources:
        **this_step.resources,
    params:
        **this_step.params,
    shell:
        RUN_JOB
