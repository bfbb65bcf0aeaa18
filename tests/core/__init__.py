"""Example-based tests of the compiler, through its public interface."""
