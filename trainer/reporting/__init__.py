"""The analyst's report: one HTML file about a file of posts."""
