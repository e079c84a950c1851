"""The command: its options, its config file, its views, and the wiring of everything else."""
