"""The ways to write a program, and its statements as front ends rewrite them."""
