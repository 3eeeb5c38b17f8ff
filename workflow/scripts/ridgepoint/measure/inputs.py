"""The public name of SGEMM's hard inputs."""

from ridgepoint.ops.sgemm.inputs import FAMILIES

__all__ = ["FAMILIES"]
