"""How far a kernel, a collective or a copy engine is from the hardware's limit."""

__version__ = "0.1.0"
