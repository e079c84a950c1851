"""From a plan file to a changed cluster."""
