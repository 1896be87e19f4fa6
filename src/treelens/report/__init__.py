"""The report: its tables, figures, explorer and page."""
