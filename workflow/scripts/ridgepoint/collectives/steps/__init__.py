"""A module for each rule of the study."""
