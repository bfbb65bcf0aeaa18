"""NumPy-style operations. Each builds a `Formula`, which runs at once or is traced by `jit`.

Only `methods` loads with the package. The rest loads on first use.
"""
