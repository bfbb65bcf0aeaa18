"""Results that do not fit, and memory that must not grow."""

import sys

import pytest

import rarefy as rf

OUTER_PRODUCT = """
    def outer(side):
        v = rf.from_coords([np.arange(side) * 2], np.ones(side), (2**20,), "csf")
        return rf.compute("C[i,j] = u[i] * v[j]", u=v, v=v, format="dcsr")

    def fail():
        try:
            outer(100_000)
        except MemoryError as error:
            assert isinstance(error, rf.RarefyError)
        else:
            raise AssertionError("10,000,000,000 entries fitted")
"""


@pytest.mark.parametrize("side", [2**22, 2**40, 2**62])
def test_a_dense_result_that_cannot_fit_is_refused(side):
    A = rf.from_coords([[1], [2]], [1.0], (side, side), "dcsr")
    with pytest.raises(MemoryError, match="more than there is") as raised:
        rf.compute("B[i,j] = A[i,j] + 1", A=A, format="dense")
    assert isinstance(raised.value, rf.RarefyError)


@pytest.mark.parametrize("threads", [1, 4])
def test_a_sparse_result_stops_at_the_cap_and_leaks_nothing(run, threads):
    script = f"""{OUTER_PRODUCT}
    from rarefy.runtime import host
    host.memory = lambda: 16 << 20

    outer(10)
    before = peak_memory()
    for _ in range(30):
        fail()
    assert peak_memory() - before < 300 << 20
    assert outer(1000).nnz == 1_000_000
    """
    run(script, RAREFY_NUM_THREADS=threads)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_AS")
@pytest.mark.parametrize("threads", [1, 4])
def test_a_refusal_from_the_system_leaks_nothing(run, threads):
    script = f"""{OUTER_PRODUCT}
    outer(1000), threaded_work()
    resource.setrlimit(resource.RLIMIT_AS, (address_space() + (200 << 20),) * 2)
    for _ in range(8):
        fail()
    assert outer(1000).nnz == 1_000_000
    """
    run(script, RAREFY_NUM_THREADS=threads, MALLOC_ARENA_MAX=1)


def test_memory_is_flat_over_100_000_calls(run):
    run("""
        A, x = rf.random((30, 30), 0.2, "csr", rng=0), np.ones(30)
        dense = rf.kernel("y[i] = A[i,j] * x[j]")
        sparse = rf.kernel("C[i,j] = A[i,k] * A[k,j]", format="csr")

        def calls(count):
            for _ in range(count):
                dense(A=A, x=x), sparse(A=A)
            return peak_memory(), sys.getrefcount(x), sys.getrefcount(A)

        # The best code is compiled once, in the first part.
        before, after = calls(20_000), calls(100_000)
        assert after[0] - before[0] < 1 << 20 and after[1:] == before[1:], (before, after)
    """)


def test_memory_is_bounded_over_thousands_of_distinct_kernels(run, tmp_path):
    """These share machine code, which has the next test."""
    script = """
        def kernels(numbers):
            for n in numbers:
                assert rf.compute(f"y{n}[i] = x[i]", x=np.ones(n + 100)).shape == (n + 100,)
            return peak_memory()

        before, after = kernels(range(1200)), kernels(range(1200, 2400))
        assert after - before < 4 << 20, after - before
    """
    # Now and then a write lists the whole cache, and the suite's is large.
    run(script, RAREFY_CACHE_DIR=tmp_path / "empty")


def test_machine_code_that_is_dropped_gives_its_memory_back(run, tmp_path):
    script = """
        from rarefy.loops.builder import Builder
        from rarefy.loops.types import I64
        from rarefy.runtime import jit, linker

        def times(factor):
            code = Builder()
            code.ret(code.parameter("x", I64) * factor)
            return jit.load(code.function("times", I64))

        def call(native):
            return ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)(native.address)(1)

        def load(factors):
            for factor in factors:
                assert call(times(factor)) == factor
            return peak_memory()

        linker.LIBRARIES_PER_ENGINE = 16
        kept = times(-7)
        before = load(range(2, 60))
        compiled = load(range(60, 200))
        from_disk = load([*range(2, 200)] * 4)
        assert compiled - before < 3 << 20, compiled - before
        assert from_disk - compiled < 3 << 20, from_disk - compiled
        assert call(kept) == -7
    """
    run(script, RAREFY_CACHE_DIR=tmp_path / "empty")


def test_memory_is_flat_on_a_python_that_lacks_madvise_constants(run):
    run("""
        import mmap

        for name in [name for name in vars(mmap) if name.startswith("MADV_")]:
            delattr(mmap, name)
        A, B = (rf.random((3000, 3000), 0.04, "csr", rng=seed) for seed in (0, 1))

        def add(count):
            for _ in range(count):
                A + B
            return peak_memory()

        before, after = add(5), add(30)
        # Each result has 8 MB, and the best code is compiled on the way.
        assert after - before < 100 << 20, after - before
    """)


# The process is told that it is in a container, which has this many megabytes besides what it
# uses now. Nothing enforces the limit, so the peak shows how far it would have been passed.
CONTAINER = """
    from pathlib import Path
    from rarefy.runtime import budget, host
    from rarefy.runtime.system import OS

    def contain(megabytes):
        global limit
        limit = peak_memory() + (megabytes << 20)
        vars(OS)["_memory_limits"] = {Path(__file__).parent: resident_data() + (megabytes << 20)}
        host.memory.cache_clear(), budget.recovered(0)

    def refused(work):
        try:
            work()
        except MemoryError as error:
            assert isinstance(error, rf.RarefyError)
        else:
            raise AssertionError("it fitted")
        assert peak_memory() < limit, peak_memory() - limit

    def sparse_outer(side, **options):
        v = rf.from_coords([np.arange(side) * 2], np.ones(side), (2**20,), "csf")
        return rf.compute("C[i,j] = u[i] * v[j]", u=v, v=v, format="dcsr", **options)

    def dense_outer(side):
        return rf.compute("C[i,j] = x[i] * x[j]", x=np.ones(side))
"""
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="only Linux kills a process")


@linux_only
@pytest.mark.parametrize("threads", [1, 4])
def test_buffers_that_fit_one_at_a_time_are_refused_together(run, threads):
    script = f"""{CONTAINER}
    def temporaries(side):
        source = "T[i,j] = exp(x[i] * x[j]); U[i,j] = sin(T[j,i]); y[i] = T[i,j] * U[j,k] * U[k,i]"
        return rf.compute(source, x=np.zeros(side))

    def transposed(A):
        return rf.compute("B[j,i] = A[i,j]", A=A, format="csr")

    A = rf.asarray(np.ones((2000, 2000)), "csr")
    temporaries(300), dense_outer(300), sparse_outer(1000), transposed(A)
    contain(200)
    refused(lambda: temporaries(4000))  # 122 MB each
    for make in (
        lambda: dense_outer(4000),
        lambda: sparse_outer(2000),
        lambda: sparse_outer(2000, threads=1),
        lambda: transposed(A),
        lambda: np.ones(15 << 20) if not kept else dense_outer(3500),
    ):
        kept = []
        refused(lambda: [kept.append(make()) for _ in range(20)])
        assert kept
    """
    # Else glibc may copy a buffer of up to 32 MiB as it grows, which no budget counts.
    run(script, RAREFY_NUM_THREADS=threads, MALLOC_MMAP_THRESHOLD_=1 << 20)


@linux_only
def test_threads_share_one_budget(run):
    run(f"""{CONTAINER}
    from concurrent.futures import ThreadPoolExecutor

    def slowly_filled(side):
        return rf.compute("C[i,j] = sin(x[i] * x[j])", x=np.ones(side), threads=1)

    with ThreadPoolExecutor(3) as others:
        list(others.map(slowly_filled, [300] * 3))
        contain(200)
        refused(lambda: list(others.map(slowly_filled, [4000] * 3)))
    """)


@linux_only
def test_memory_that_was_freed_can_be_used_again(run):
    run(f"""{CONTAINER}
    dense_outer(300), sparse_outer(1000)
    contain(200)
    for _ in range(3):
        assert dense_outer(4000).size == 16_000_000
        assert sparse_outer(3000).nnz == 9_000_000  # 103 MB
    for _ in range(10_000):
        sparse_outer(2)
    assert peak_memory() < limit
    """)
