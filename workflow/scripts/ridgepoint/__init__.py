"""How far a kernel, a collective or a copy engine is from the hardware's limit."""

from ridgepoint.api.sgemm import sgemm

__all__ = ["sgemm"]
__version__ = "0.1.0"
