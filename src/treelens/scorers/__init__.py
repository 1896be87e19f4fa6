"""Scorers turn a sentence into word-by-word matrices. A new method is one module with a `Scorer`, and one line here."""

METHODS = {
    "adjacent": "treelens.scorers.adjacent",
    "random": "treelens.scorers.random",
    "length_matched": "treelens.scorers.length_matched",
    "attention": "treelens.scorers.attention",
    "cpmi": "treelens.scorers.cpmi",
}
NEED_A_MODEL = ("attention", "cpmi")
