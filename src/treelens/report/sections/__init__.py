"""The report's sections. Each module's `items` yields whatever the study has data for."""
