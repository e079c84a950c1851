"""From files at a commit to objects."""
