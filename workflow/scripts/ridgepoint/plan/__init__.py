"""The stages, and what each invocation of the workflow is to do."""
