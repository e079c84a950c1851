"""The reconciliation loop, and its status server."""
