"""Generators behind one interface, and the `Model` that serves requests with any of them."""
