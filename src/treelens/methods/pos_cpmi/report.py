"""POS-CPMI beside its probe's accuracy, and beside the same model's CPMI between words."""

from treelens.analysis.conditions import counterparts, matching
from treelens.core.columns import TRAINED
from treelens.core.table import names
from treelens.methods.cpmi.report import kin_rows
from treelens.report import wording
from treelens.report.cells import interval_cell
from treelens.report.items import Cell, Items, TextTable, text_frame
from treelens.report.rows import Row
from treelens.report.stored import StoredTables


def items(tables: StoredTables) -> Items:
    systems = kin_rows(tables, "systems")
    of_tags, of_words = systems[systems["method"] == "pos_cpmi"], tables.main_rows("systems").query("method == 'cpmi'")
    if of_tags.empty:
        return

    def probe_accuracy(row: Row) -> str:
        return wording.percent(matching(tables.main_rows("training"), row, names(TRAINED))["accuracy"].max())

    of_tags = of_tags.assign(word_cpmi=counterparts(of_tags, of_words, "method", "probe")["uuas"])
    columns: dict[str, Cell] = {
        "Language": "language",
        "System": "system",
        "Protocol": "protocol",
        "Sentences": "sentences",
        "Probe's accuracy": probe_accuracy,
        "UUAS": "uuas",
        "95% interval": interval_cell,
        "Word CPMI": "word_cpmi",
        "Adjacent": "adjacent",
    }
    note = (
        "The probe's accuracy is on the validation set's unmasked words. Word CPMI is given where it has the same "
        "sentences. The poster gives no figure for POS-CPMI."
    )
    yield TextTable("pos-cpmi", "POS-CPMI", note, ["cpmi", "training"], text_frame(of_tags, columns), rows=of_tags)
