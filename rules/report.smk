# What spans languages.


# Join all systems into tables, each comparison on the same sentences, and keep the config beside them.
rule aggregate:
    input:
        unpack(wiring.inputs("aggregate")),
    output:
        **{name: shown_in_snakemake_report(name, path) for name, path in wiring.outputs("aggregate").items()},
        records=wiring.records("aggregate"),
    log:
        wiring.log("aggregate"),
    conda:
        wiring.environment("aggregate")
    resources:
        **wiring.resources("aggregate"),
    params:
        run_job=wiring.command("aggregate"),
    shell:
        "{params.run_job} --output {output.uuas:q} --log {log:q}"


# Draw the figures and the page from the tables.
rule report:
    input:
        tables=wiring.input("report", "table"),
    output:
        **{name: shown_in_snakemake_report(name, path) for name, path in wiring.report_folders().items()},
        page=report(wiring.output("report", "page"), caption="captions/page.rst", category="Report"),
        records=wiring.records("report"),
    log:
        wiring.log("report"),
    conda:
        wiring.environment("report")
    resources:
        **wiring.resources("report"),
    params:
        run_job=wiring.command("report"),
    shell:
        "{params.run_job} --input {input:q} --output {output.page:q} --log {log:q}"


# Delete the matrices that a study kept before `keep_matrices` was switched off. Their records stay.
rule drop_matrices:
    input:
        page=wiring.output("report", "page"),
    output:
        mark=temp(touch(wiring.dropped_mark())),
    log:
        wiring.path("logs/drop_matrices.log"),
    localrule: True
    conda:
        wiring.environment("report")
    params:
        run_job=wiring.command("drop_matrices"),
    shell:
        "{params.run_job} --output {output.mark:q} --log {log:q}"
