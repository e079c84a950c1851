"""The outside world, one adapter for each library or program."""
