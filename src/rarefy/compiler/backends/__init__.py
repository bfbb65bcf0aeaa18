"""Printers of the loop IR: LLVM, C and pseudo-code."""
