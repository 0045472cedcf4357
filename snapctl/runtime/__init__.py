"""What turns reconcilers into a running process."""
