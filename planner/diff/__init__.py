"""Pure functions over objects: what differs, who owns it and what an apply would leave."""
