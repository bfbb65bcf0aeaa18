"""Runs plans on an NVIDIA GPU. Nothing here is imported until an operand is on one."""
