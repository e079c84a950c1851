"""Whether a live object works, and why not."""
