"""Text about a kernel: its plan, and its code in several languages."""
