"""The default generator, in two stages.

`summary_model` samples a window's summary statistics for its conditions; `decoder` then samples the window
value by value to match them. In this package, "channel" means an encoded channel (see `ChannelEncoder`).
"""
