"""The largest inputs that rarefy takes. Each is far above real use and is checked early."""

SOURCE_LENGTH = 100_000  # characters of notation or of a format's spelling
NESTING = 100  # depth of one statement's expression
STATEMENTS = 1000
LOOPS = 16  # inside one another
ACCESSES = 128  # subscripted operands in one statement
INDICES = 48  # in one statement
RANK = 32
SIDE = 2**62
THREADS = 1024
