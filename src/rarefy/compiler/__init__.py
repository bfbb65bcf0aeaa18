"""From a program and the types of its operands to loops. See `pipeline` for the whole path."""
