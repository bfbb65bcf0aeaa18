"""The largest programs that the MLIR front end takes."""

FILE_LENGTH = 2**31  # characters
SOURCE_LENGTH = 2**24  # of those, outside the resources that hold a model's weights
NESTING = 64  # brackets and regions inside one another
DIGITS = 400  # of one number
ELEMENTS = 2**27  # of a constant held densely, and of a vector
EXPRESSION_SIZE = 2000  # operations in one kernel, once shared values are written out
EXPRESSION_DEPTH = 80
COMPILED_OPERATIONS = 10_000  # in one loop; of a longer one, only the inner loops are compiled
INLINED_CALLS = 8  # inside one another in a compiled loop; deeper calls are interpreted
