"""SSH and OpenPGP signatures, verified in this process."""
