"""The steps around any generator that turn a request into valid windows and series.

A window's *context* is its conditions and start time. A *stage* is the list of alternative constraint sets
that applies to some of a request's windows, such as those of one entry of a path.
"""
