"""The Kubernetes API, with objects as plain JSON."""
