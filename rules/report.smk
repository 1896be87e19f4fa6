# What spans languages.

this_step = wiring.step("aggregate")


# Join all systems into tables, each comparison on the same sentences, and keep the config beside them.
rule aggregate:
    input:
        unpack(this_step.inputs),  # each systems/SYSTEM/uuas.parquet, and every other stored file but the matrices
    output:
        # tables/NAME.parquet for each table, a plug-in's too, and config.resolved.yaml
        **{name: shown_in_snakemake_report(name, path) for name, path in this_step.outputs.items()},
        records=this_step.records,
    log:
        this_step.log,
    conda:
        this_step.environment
    threads: this_step.threads
    resources:
        **this_step.resources,
    params:
        run_job=wiring.command("aggregate"),
    shell:
        "{params.run_job} --output {output.uuas:q} --log {log:q}"  # its inputs would not fit on a command line


this_step = wiring.step("report")


# Draw the figures and the page from the tables.
rule report:
    input:
        tables=this_step.chosen("table"),  # each tables/NAME.parquet
    output:
        **{name: shown_in_snakemake_report(name, path) for name, path in wiring.report_folders().items()},
        page=report(in_results("report/index.html"), caption="captions/page.rst", category="Report"),
        records=this_step.records,
    log:
        this_step.log,
    conda:
        this_step.environment
    threads: this_step.threads
    resources:
        **this_step.resources,
    params:
        run_job=wiring.command("report"),
    shell:
        "{params.run_job} --input {input:q} --output {output.page:q} --log {log:q}"


# Delete the matrices that a study kept before `keep_matrices` was switched off. Their records stay.
rule drop_matrices:
    input:
        page=in_results("report/index.html"),
    output:
        mark=temp(touch(in_results(".jobs/dropped"))),
    log:
        in_results("logs/drop_matrices.log"),
    localrule: True
    conda:
        this_step.environment
    params:
        run_job=wiring.command("drop_matrices"),
    shell:
        "{params.run_job} --output {output.mark:q} --log {log:q}"
