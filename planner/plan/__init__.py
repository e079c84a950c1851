"""From a target and a cluster to a plan file."""
