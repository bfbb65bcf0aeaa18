"""Ctrl-C. Each kernel here would run for hours, unless it says otherwise."""

import sys

import pytest

LONG_KERNELS = {
    "dense result": 'rf.compute("y[i] = sum(sin(x[i] + z[j] * z[k]), j, k)", x=x, z=x)',
    "scalar": 'rf.compute("s = sum(sin(x[i] + z[j] * z[k]), i, j, k)", x=x, z=x)',
    "sparse result": 'rf.compute("C[i,j] = A[i,j] * sum(sin(A[i,j] + x[k] * x[l]), k, l)", '
    'A=graph(), x=x, format="dcsr", prune=True)',
    "one loop": 'rf.compute("s = sum(sin(i), i)", sizes={"i": 2**50})',
    "loop in order": 'rf.compute("for i in range(n): y[0] += sin(y[0] + i)", y=x, n=2**50)',
}


@pytest.mark.parametrize("threads", [1, 4])
@pytest.mark.parametrize("kernel", LONG_KERNELS)
def test_ctrl_c_stops_a_kernel_and_leaves_the_library_usable(run, kernel, threads):
    script = f"""
        def press():
            global pressed
            wait_for_a_kernel()
            pressed = time.process_time()
            press_ctrl_c()

        signal.signal(signal.SIGINT, signal.default_int_handler)
        limit_cpu(15)
        x, _ = np.linspace(0, 1, 20_000), graph()
        for _ in range(2):
            threading.Thread(target=press, daemon=True).start()
            try:
                {LONG_KERNELS[kernel]}
            except KeyboardInterrupt:
                assert time.process_time() - pressed < 1
            else:
                raise AssertionError("the kernel finished")
            threaded_work()
    """
    run(script, RAREFY_NUM_THREADS=threads)


@pytest.mark.parametrize("handler", ["lambda *_: None", "signal.SIG_IGN"])
def test_a_signal_that_raises_nothing_leaves_the_answer_whole(run, handler):
    run(f"""
        def press():
            for _ in range(20):
                press_ctrl_c()
                time.sleep(0.005)

        signal.signal(signal.SIGINT, {handler})
        threaded_work()
        (thread := threading.Thread(target=press)).start()
        while thread.is_alive():
            threaded_work()
    """)


@pytest.mark.skipif(sys.platform != "linux", reason="knows Linux's struct sigaction")
def test_the_signals_action_is_put_back_whole(run):
    run("""
        def action():
            words = (ctypes.c_uint64 * 32)()
            libc.sigaction(signal.SIGINT, None, words)
            return words

        libc, x = ctypes.CDLL(None), np.linspace(0, 1, 1000)
        handler, mask, flags = 0, 1, 17
        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.siginterrupt(signal.SIGINT, False)
        before = action()
        before[mask] = 1 << signal.SIGUSR1 - 1
        libc.sigaction(signal.SIGINT, before, None)

        def watch():
            while (during := action())[handler] == before[handler]:
                time.sleep(0.001)
            seen.append(during)

        seen = []
        threading.Thread(target=watch, daemon=True).start()
        while not seen:
            rf.compute("y[i] = sum(sin(x[i] + x[j]), j)", x=x)
        after = action()
        assert after[handler] == before[handler]
        for words in seen[0], after:
            assert (words[mask], words[flags] % 2**32) == (before[mask], before[flags] % 2**32)
    """)


@pytest.mark.skipif(sys.platform == "win32", reason="forks")
def test_ctrl_c_reaches_a_child_that_was_forked_during_a_kernel(run):
    run(
        f"""
        def child():
            threaded_work(), rf.compute("y[i] = sum(sin(x[i] + x[j]), j)", x=x[:1000])
            try:
                press_ctrl_c(), time.sleep(20)
            except KeyboardInterrupt:
                return
            raise AssertionError("the signal was lost")

        def fork():
            wait_for_a_kernel()
            try:
                in_forked_child(child)
            finally:
                press_ctrl_c()

        signal.signal(signal.SIGINT, signal.default_int_handler)
        x = np.linspace(0, 1, 20_000)
        threading.Thread(target=fork).start()
        try:
            {LONG_KERNELS["scalar"]}
        except KeyboardInterrupt:
            pass
    """,
        RAREFY_NUM_THREADS=1,
    )
