"""How far a kernel, a collective or a copy engine is from the hardware's limit."""

from ridgepoint.api.bench import bench
from ridgepoint.api.sgemm import sgemm
from ridgepoint.core.assets import VERSION

__all__ = ["bench", "sgemm"]
__version__ = VERSION
