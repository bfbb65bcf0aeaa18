"""The words through which a caller, a kernel and its threads talk.

Every phase of a kernel is `void phase(int64_t *frame)`. Each thread calls it, and it takes
chunks until none is left.
"""

# The frame. The words that threads write are a cache line apart.
STATUS = 0
NEXT_CHUNK = 8
HEADER = 16  # the address of the header; those of the buffers follow

# The header. With no RUNNER, the function is called directly and the GIL is kept.
# BUDGET is the address of the words that `memory.claim` draws on.
FUNCTION, THREADS, CHUNKS, BUDGET, RUNNER, INTERRUPTIBLE, NUMBERS = range(7)

# Values of STATUS.
RUNNING, NO_MEMORY, TOO_MANY_ENTRIES, INTERRUPTED = range(4)
