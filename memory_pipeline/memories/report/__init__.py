"""The report: what a run found, as Markdown and as one self-contained HTML file."""
