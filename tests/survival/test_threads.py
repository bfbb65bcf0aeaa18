"""Forks, other Python threads, and the life of the workers."""

import sys

import pytest

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
forks = pytest.mark.skipif(sys.platform == "win32", reason="forks")


@linux_only
def test_a_child_forked_after_threaded_calls_starts_its_own_workers(run):
    run("""
        def child():
            assert thread_count() == 1
            threaded_work()
            assert thread_count() > 1
            in_forked_child(threaded_work)

        threaded_work()
        assert thread_count() > 1
        in_forked_child(child)
        threaded_work()
    """)


@forks
def test_fork_while_other_threads_compute_and_compile(run):
    run("""
        from concurrent.futures import ThreadPoolExecutor

        def shifted(n):
            y = rf.compute(f"y[i] = x[i + {n}]", x=np.arange(1000 + n))
            assert y[0] == n

        def repeat(work):
            count = 0
            while not done.is_set():
                count += 1
                work(count)

        def child(n):
            threaded_work()
            shifted(10_000 + n)

        threaded_work(), shifted(0)
        done = threading.Event()
        with ThreadPoolExecutor() as others:
            jobs = [others.submit(repeat, work) for work in (threaded_work, shifted)]
            try:
                for n in range(8):
                    in_forked_child(lambda: child(n))
            finally:
                done.set()
        for job in jobs:
            job.result()
    """)


@forks
def test_fork_while_another_thread_is_inside_a_cached_property(run):
    """The test above meets such a moment by chance. This one stops a thread in each of them."""
    run("""
        def enclosing_property(frame):
            while frame := frame.f_back:
                if frame.f_code.co_name == "__get__" and "instance" in frame.f_locals:
                    return frame.f_locals["self"]

        def pause(frame, event, argument):
            if event == "call" and (inside := enclosing_property(frame)) and inside not in seen:
                seen.add(inside)
                forking = threading.Thread(target=lambda: failures.append(fork()))
                forking.start(), forking.join()

        def fork():
            try:
                in_forked_child(lambda: shifted(2))
            except AssertionError:
                return True

        def shifted(n):
            A = rf.asarray(np.eye(5), "csr")
            assert rf.compute(f"y[i] = A[i, j + {n}]", A=A).sum() == 5 - n

        seen, failures = set(), []
        shifted(0)
        sys.setprofile(pause)
        shifted(1)
        sys.setprofile(None)
        assert len(failures) >= 3 and not any(failures)
    """)


def test_llvm_is_used_only_where_fork_waits_for_it(run, tmp_path):
    script = """
        import gc
        from llvmlite.binding import ffi
        from rarefy.runtime import host, linker

        def note():
            compiles = threading.current_thread().name.startswith("rarefy-compiler")
            held.append(compiles or host.LOCK._is_owned())

        held = []
        ffi.register_lock_callback(note, lambda: None)
        linker.LIBRARIES_PER_ENGINE = 2
        for n in range(6):
            kernel = rf.kernel(f"y[i] = x[i + {n}]")
            kernel(x=np.arange(99)), kernel.emit("asm", x=np.arange(99))
            gc.collect()
        threaded_work()
        assert held and all(held)
    """
    run(script, RAREFY_CACHE_DIR=tmp_path / "empty")


@forks
def test_fork_waits_for_code_that_is_compiled_beside_the_calls(run, tmp_path):
    script = """
        import time
        from rarefy.runtime import codegen, jit

        def slowly(*job, plain=codegen.object_code):
            time.sleep(1)
            return plain(*job)

        def child():
            assert not jit._compiling or all(job.done() for job in jit._compiling)
            assert (product(A=A, X=X) == first).all()

        product = rf.kernel("y[i] = A[i,j] * X[j]")
        A, X = rf.random((3000, 3000), 0.01, "csr", rng=0), np.ones(3000)
        first, codegen.object_code = product(A=A, X=X), slowly
        while not jit._compiling:
            product(A=A, X=X)
        in_forked_child(child)
    """
    run(script, RAREFY_CACHE_DIR=tmp_path / "empty")


@pytest.mark.parametrize("method", [pytest.param("fork", marks=forks), "spawn"])
def test_multiprocessing_takes_kernels_and_tensors(run, method):
    run(f"""
        import multiprocessing

        def apply(kernel, A):
            threaded_work()
            return kernel(A=A)

        if __name__ == "__main__":
            total, double = threaded_work(), rf.kernel("B[i,j] = A[i,j] * 2")
            with multiprocessing.get_context("{method}").Pool(2) as pool:
                results = pool.starmap(apply, [(double, graph())] * 4)
            assert [B.values.sum() for B in results] == [2 * total] * 4
    """)


def test_many_threads_compile_and_call_at_once(run, tmp_path):
    script = """
        from concurrent.futures import ThreadPoolExecutor

        def work(n):
            gate.wait()
            for round in range(10):
                shift = (n + round) % 6
                assert rf.compute(f"y[i] = x[i + {shift}]", x=np.arange(99))[0] == shift
                threaded_work(n)

        sys.setswitchinterval(1e-5)
        gate = threading.Barrier(12)
        with ThreadPoolExecutor(12) as pool:
            list(pool.map(work, range(12)))
    """
    run(script, RAREFY_CACHE_DIR=tmp_path / "empty")


def test_a_thread_with_a_small_stack_can_call(run):
    run("""
        threaded_work()
        threading.stack_size(128 << 10)
        totals = []
        thread = threading.Thread(target=lambda: totals.append(threaded_work()))
        thread.start(), thread.join()
        assert totals == [graph().values.sum()]
    """)


def test_idle_workers_use_no_cpu(run):
    run("""
        def seconds_used_while_asleep():
            before = time.process_time()
            time.sleep(0.3)
            return time.process_time() - before

        threaded_work()
        assert any(seconds_used_while_asleep() < 0.005 for _ in range(5))
        threaded_work()
    """)


@pytest.mark.parametrize(
    "ending",
    [
        "time.sleep(0.1)",
        "import atexit; atexit.register(threaded_work)",
        "threading.Thread(target=forever, daemon=True).start(); time.sleep(0.1)",
    ],
    ids=["idle workers", "a call at exit", "a daemon thread in a kernel"],
)
def test_exit_is_clean(run, ending):
    run(f"""
        def forever():
            while True:
                threaded_work()

        threaded_work()
        kept = rf.compute("C[i,j] = A[i,j] + B[i,j]", A=graph(), B=graph(), format="csr")
        {ending}
    """)
