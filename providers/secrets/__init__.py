"""Keys, and the references that name secret values."""
