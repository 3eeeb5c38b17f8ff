"""The public name of loading the config."""

from ridgepoint.core import config


def load(overrides: config.Config | None = None) -> config.Config:
    """The defaults, under the work folder's config.yaml, under `overrides`."""
    return config.load(overrides)
