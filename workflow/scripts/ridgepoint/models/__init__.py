"""The products that a model computes, from its description."""
