"""Tables that span languages, figures and the HTML report."""
