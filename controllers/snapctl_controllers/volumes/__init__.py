"""Filling a claim's volume from a snapshot, and replacing a claim that exists."""
