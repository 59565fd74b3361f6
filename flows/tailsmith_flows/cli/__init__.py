"""The `tailsmith` command line."""
