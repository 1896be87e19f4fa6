"""From stored results to a study's tables. A method's own tables are in its folder."""
