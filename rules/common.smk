# What the rules share.
#
# The rules spell out their paths under the results folder. `this_step` adds what depends on the config: any inputs it
# chooses, and each job's settings and resources. The planner knows the paths too, and a test checks that they agree.
# For the input `batch`, see batch.smk.

RUN_JOB = "{params.run_job} --input {input:q} --output {output:q} --settings {params.settings:q} --log {log:q}"


def droppable(matrices):
    """Under `keep_matrices: false`, they are deleted once they have been used."""
    return matrices if wiring.layout.execution.keep_matrices else temp(matrices)


def shown_in_snakemake_report(name, output):
    if name == "figures":
        return report(output, patterns=["{figure}.png"], caption="captions/figure.rst", category="Figures")
    if str(output).endswith(".parquet"):
        return report(output, caption="captions/table.rst", category="Tables", labels={"table": name})
    return output
