"""The machine that a plan is priced for. Every number that the planner weighs stands here."""

from __future__ import annotations

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Target:
    """Costs are roughly in cycles. They are coarse: what matters is that none misses a factor."""

    threads: int = 1
    vector_bytes: int = 32  # of a register
    first_cache: int = 32 << 10  # bytes
    second_cache: int = 1 << 20
    last_cache: int = 32 << 20
    registers: int = 16  # for vectors

    # Loops
    loop: float = 4  # to enter and leave one
    trip: float = 1  # to count or walk one step
    jump: float = 0.25  # the part of that which unrolling saves
    mispredict: float = 12  # the end of a loop whose length keeps changing
    masked_tail: float = 3  # the end of a walk in vectors, which is not mispredicted
    window: float = 2  # to turn a stored coordinate into an index under a window
    cursor: float = 2  # for each level in a merge
    crowded: float = 5  # more for each, if there are too many for the registers
    gallop: float = 3  # for each probe
    search: float = 25  # to start a binary search in a segment that is probably not in the cache
    bisect: float = 6  # for each of its probes
    seek: float = 8  # for each probe that finds where a window starts
    lookup: float = 2.5  # of a coordinate in a table

    # Arithmetic
    operation: float = 0.5
    function: float = 20  # such as exp
    in_flight: int = 8  # additions that must be independent to keep the units busy

    # Memory
    write: float = 1.5
    combine: float = 1.5  # times that, to add to what is there
    reload: float = 5  # to wait for an element that the trip before has stored
    stride: float = 4  # for a step that leaves the cache line
    miss: float = 8  # for an access outside the caches, when several overlap
    far_line: float = 1  # more for a line that the second cache lacks, when it is fetched ahead
    aliased: float = 0.5  # the share of a panel that it lacks, if the rows lie far apart
    split_line: float = 0.75  # more for a vector of a line's size that lies across two
    pack: float = 5  # to copy a line into a panel
    turned_line: float = 10  # of a transpose, and up to twice that as its stride grows ...
    far_stride: int = 4096  # ... to this many bytes
    streams: int = 32  # that the CPU fetches ahead at once
    stall: float = 2  # for a segment that streams from memory and was not fetched ahead
    clear: float = 0.25  # for each element of new memory
    flush: float = 4  # for each vector of sums that joins its compensated totals
    copy: float = 10  # the least for each entry of a copy in another order
    fresh_pages: int = 1 << 23  # elements from which new memory is zero at no cost

    # Sparse results
    append: float = 3
    flag: float = 8  # to mark a slot of a dense workspace, and later drain it
    mark: float = 1  # the first part of that
    listed: float = 8  # to put one slot in order, from a list and with no scan
    flags_per_scan: float = 64
    bytes_per_scan: float = 16  # of sums, in a workspace that has no flags
    groups_per_scan: float = 16  # more slots that a scan passes if their flags are grouped
    slots_per_write: float = 64  # of a dense workspace, that cost as much as hashing one key
    record: float = 10  # to list a key that is to be sorted
    sort: float = 4  # for each key and each pass
    probe: float = 150  # outside the cache it waits for the table, the record and the value
    bucket: float = 6  # to count an entry and to place it
    always_dense: int = 1 << 14  # the side of a workspace or a table that costs next to nothing
    never_dense: int = 1 << 27

    # Steps and threads
    step: float = 2000  # to start one more kernel, so that small problems stay in one
    margin: float = 0.7  # estimates are rough, so a plan with copies must promise this much
    unfused: float = 0.95  # and one with a temporary, which is also one more kernel to compile
    skew: float = 4  # how much longer than the mean a segment is taken to be, with no sample
    thread_work: float = 40_000  # that repays waking one more thread
    chunk_work: float = 400_000  # that keeps a chunk of a sparse result in the cache
    copy_work: float = 8  # for each element, that repays a private copy of a result
    chunks_per_thread: int = 8
    most_chunks: int = 8192
    most_speedup: float = math.inf  # that the search credits threads with
    sorted_ranges: int = 512  # whose places being written stay in the cache together
    owning: float = 1.25  # the gain of one thread that passes over its result just once
    long_job: float = 2e8  # from which Ctrl-C must not wait for the end of a chunk
    longest_update: float = 2e9  # an update cannot be stopped, so a longer one is computed aside

    pipeline_from: float = 1e7  # a shorter sweep cannot make up for one thread that loses its core
    pipeline_gap: int = 256  # trips; a closer conflict would cost more to wait for than it gains
    pipeline_stride: int = 64

    # The shapes of loops
    tile_registers: int = 8  # leaves half of the smallest register file for operands
    most_rows: int = 8  # of a tile of totals, each of which takes a register for its address
    tile_code: float = 4000  # what a job must gain for a tile's larger code to be compiled
    panel_work: float = 2e5  # below which panels could not repay compiling their code
    panel_rows: int = 128  # that repay fetching a panel
    largest_panel: int = 2 << 20  # bytes that a thread packs
    pack_share: float = 32  # how many times its packing a chunk's work is to be
    gathered_lanes: int = 4  # more only waste loads past a segment's end
    entry_lanes: int = 8
    unrolled_rounds: int = 16
    peeled_trips: int = 8
    light_body: float = 4  # arithmetic past which a loop's jump no longer matters
    most_taps: int = 8
    prefetch: int = 128  # entries ahead
    rows_ahead: int = 12  # elements of an index array
    lopsided: int = 8  # how much longer a segment must be for galloping through it to pay
    longest_sum: int = 128  # terms that are added one after another, with nothing to stop drift

    # What is worth knowing of the data
    effort: float = 200_000  # of a program's search, at about 10 microseconds each
    effort_worth: float = 500  # the cycles that each must stand to save, over some fifty calls
    nominal_effort: float = 0.25  # the share that is spent on a plan for nominal sizes
    toy_side: int = 64  # up to which operands are taken to be an example, and no real job
    trifling_job: float = 1e6  # any step will do that takes no longer
    small_job: float = 3e7  # about what planning takes, so up to here a nominal plan may do ...
    work_per_entry: float = 32  # ... if it takes no more for each entry that it reads or makes
    small_operand: int = 1 << 22  # entries, past which no nominal plan is even tried
    specialise_from: float = 2e7  # that better code would have saved by now, for it to be made
    quick_gain: float = 1.5  # that it saves of quick code, for each cycle of the price ...
    width_gain: float = 0.33  # ... by compiling widths in ...
    tier_gain: float = 0.01  # ... and by LLVM's care alone, less what its compiling disturbs
    narrow: int = 16  # the width past which less and less is gained by compiling it in
    least_calls: int = 3  # that this takes in any case
    waits_from: float = 1.5e8  # a call that would save this much waits for that code
    least_call: float = 1e5  # the work that a call counts for, however brief it is
    steady_widths: int = 8  # sets of them that are compiled in from their first call
    widest: int = 256  # of the widths that are compiled in
    amortised: float = 0.01  # the share of a call in a step that bound operands decide
    repacked_from: int = 1 << 20  # bytes of values, from which a bound operand's are narrowed
    compared_from: int = 1 << 12  # entries from which operands are compared for one pattern
    split_from: int = 1 << 22  # points from which a sum over a background is done in parts
    most_split: int = 1 << 28  # results, each of which that sum's guard visits
    guarded_from: int = 1 << 16  # points from which a guard costs less than rows of zeros
    long_merges: float = 3e7  # steps from which a sum over two rows is split by their overlap
    much_larger: int = 8  # than its factors, for a dense product to be worth never forming

    @property
    def cached_entries(self) -> int:
        """Of a sparse operand, with their coordinates."""
        return self.last_cache // 16

    @property
    def cached_slots(self) -> int:
        return self.last_cache // 8

    @property
    def cached_keys(self) -> int:
        """Of a hash table, with their records and values."""
        return self.last_cache // 64

    @property
    def near_elements(self) -> int:
        """Those of an array so small that no step across it misses the first cache."""
        return self.first_cache // 16

    @property
    def held_rows(self) -> int:
        """Rows of a large array whose lines stay in the first cache together."""
        return self.first_cache // 512

    def shared(self, threads: float) -> float:
        """The gain from threads that have to pass over their results once more."""
        return max(threads / 2, 1)

    def affordable(self, side: float, work: float) -> bool:
        """True if an array with one element for each coordinate is small next to the work."""
        return side <= min(max(self.always_dense, 2 * work), self.never_dense)
