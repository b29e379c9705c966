"""The config groups, as package data."""
