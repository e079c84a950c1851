"""What kubeplan keeps in the cluster: the record and the lock."""
