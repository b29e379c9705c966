"""Users' tables and arrays."""
