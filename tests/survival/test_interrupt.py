"""Ctrl-C. Each kernel here would run for hours, unless it says otherwise."""

import pytest

LONG_KERNELS = {
    "dense result": 'rf.compute("y[i] = sum(sin(x[i] + z[j] * z[k]), j, k)", x=x, z=x)',
    "scalar": 'rf.compute("s = sum(sin(x[i] + z[j] * z[k]), i, j, k)", x=x, z=x)',
    "sparse result": 'rf.compute("C[i,j] = A[i,j] * sum(sin(A[i,j] + x[k] * x[l]), k, l)", '
    'A=graph(), x=x, format="dcsr", prune=True)',
    "one loop": 'rf.compute("s = sum(sin(i), i)", sizes={"i": 2**50})',
}


@pytest.mark.parametrize("threads", [1, 4])
@pytest.mark.parametrize("kernel", LONG_KERNELS)
def test_ctrl_c_stops_a_kernel_and_leaves_the_library_usable(run, kernel, threads):
    script = f"""
        from rarefy.runtime.steps import Runnable

        def inside_kernel():
            frame = sys._current_frames()[threading.main_thread().ident]
            return frame.f_code is Runnable._run.__code__

        def press():
            global pressed
            looks = 0
            while looks < 5:
                time.sleep(0.02)
                looks = looks + 1 if inside_kernel() else 0
            pressed = time.process_time()
            os.kill(os.getpid(), signal.SIGINT)

        signal.signal(signal.SIGINT, signal.default_int_handler)
        resource.setrlimit(resource.RLIMIT_CPU, (15, 15))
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
                os.kill(os.getpid(), signal.SIGINT)
                time.sleep(0.005)

        signal.signal(signal.SIGINT, {handler})
        threaded_work()
        (thread := threading.Thread(target=press)).start()
        while thread.is_alive():
            threaded_work()
    """)
