"""Support functions that generated code calls, themselves written in the loop IR."""
