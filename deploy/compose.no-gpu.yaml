# For a host without a GPU: the gpu pool's worker then uses the CPU.
services:
  gpu:
    deploy: !reset null
