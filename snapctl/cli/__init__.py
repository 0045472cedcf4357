"""The command line. Its modules import the API clients only once a command runs."""
