"""Compiles the driver's loops through the loop IR, operation by operation and in their order.

Each operation's `Meaning.emit` writes it with an `Emitter`. What has no `emit` is left to the
interpreter, which the compiled loop calls; where that cannot be, the loop is interpreted and
the loops inside it are compiled one by one.
"""
