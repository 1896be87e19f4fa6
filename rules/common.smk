# What the rules need beside `wiring`.


def shown_in_snakemake_report(name, output):
    if name == "figures":
        return report(output, patterns=["{figure}.png"], caption="captions/figure.rst", category="Figures")
    if str(output).endswith(".parquet"):
        return report(output, caption="captions/table.rst", category="Tables", labels={"table": name})
    return output
