"""Calibration of a generator's windows to the training windows that are like a request's.

A network's errors are small relative to the whole source, but can be large relative to the variation within
a rare condition. So the generator is asked for the conditions of the *reference windows*, and its *pilot
windows* are compared with them. Corrections that reduce the difference on other time blocks are kept.
"""
