"""The public objects, `Tensor` and `Kernel`: thin layers over `Storage` and the runtime."""
