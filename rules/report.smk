# What spans languages.

FIRST_TABLE = "tables/uuas.parquet"
PAGE = "report/index.html"


# Join all systems into tables, each comparison on the same sentences.
rule aggregate:
    input:
        unpack(study.inputs(FIRST_TABLE)),
    output:
        [
            report(
                f"{RESULTS}/tables/{name}.parquet",
                caption="captions/table.rst",
                category="Tables",
                labels={"table": name},
            )
            for name in TABLES
        ],
    log:
        f"{RESULTS}/logs/aggregate.log",
    conda:
        CPU_ENV
    resources:
        **study.resources(FIRST_TABLE),
    shell:
        RUN_JOB


# Draw the figures and the page from the tables.
rule report:
    input:
        unpack(study.inputs(PAGE)),
    output:
        report(f"{RESULTS}/{PAGE}", caption="captions/page.rst", category="Report"),
        report(
            directory(f"{RESULTS}/report/figures"),
            patterns=["{figure}.png"],
            caption="captions/figure.rst",
            category="Figures",
        ),
        directory(f"{RESULTS}/report/tables"),
        directory(f"{RESULTS}/report/explorer"),
    log:
        f"{RESULTS}/logs/report.log",
    conda:
        CPU_ENV
    resources:
        **study.resources(PAGE),
    shell:
        RUN_JOB
