"""Recording a tensor function once, and replaying its operations on preallocated CPU buffers.

Autoregressive sampling runs thousands of small operations, and spends most of its time in Python and in
torch's dispatch and allocation. A replay skips those, as a CUDA graph does, and needs no compiler.
"""
