# A rule for each step that a method declares for itself, such as training. `snakemake --list-rules` names them.
# What training saves in order to resume is not an output, because Snakemake deletes those when a job fails.

for step_name in wiring.method_steps:

    rule:
        name:
            step_name
        input:
            unpack(wiring.inputs(step_name)),
        output:
            **wiring.outputs(step_name),
            records=wiring.records(step_name),
        log:
            wiring.log(step_name),
        conda:
            wiring.environment(step_name)
        threads: wiring.threads(step_name)
        resources:
            **wiring.resources(step_name),
        params:
            run_job=wiring.command(step_name),
            first_output=lambda wildcards, output: output[0],
            settings=wiring.settings(step_name),
        shell:
            "{params.run_job} --input {input:q} --output {params.first_output:q} "
            "--settings {params.settings:q} --log {log:q}"
