"""From kernel sources to the one binary."""
