"""kubeplan.yaml: finding it, checking it and reading an app's settings from it."""
