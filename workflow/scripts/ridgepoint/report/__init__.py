"""The SGEMM report: one description of its content, rendered as Markdown and as a page that opens offline."""
