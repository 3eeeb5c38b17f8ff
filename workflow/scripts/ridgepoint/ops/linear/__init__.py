"""A model's products in the types that it is served in, by cuBLASLt and by whatever competes with it."""
