"""What people read: plans, tables, progress and errors."""
