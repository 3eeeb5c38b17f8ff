"""Operators given as a torch reference and its inputs. Importing operator.py or source.py does not import torch."""
