"""Random kernels, with the code that other machines would get."""

import platform

import pytest

from rarefy.runtime import host


def runs_avx2():
    return platform.machine() == "x86_64" and host.cpu().vector_bytes >= 32


@pytest.mark.skipif(not runs_avx2(), reason="needs an x86-64 CPU with AVX2")
@pytest.mark.parametrize(
    ("level", "used", "unused", "first_seed"),
    [("x86-64", "xmm", "ymm", 0), ("x86-64-v3", "ymm", "zmm", 100)],
)
def test_older_x86_cpus_give_the_same_answers(run, level, used, unused, first_seed):
    script = f"""
        import warnings
        from fuzzing.check import check
        from fuzzing.programs import draw_case

        spmm = rf.kernel("C[i,k] = A[i,j] * B[j,k]")
        assembly = spmm.emit("asm", A=graph(), B=np.ones((graph().shape[1], 64)))
        assert "{used}" in assembly and "{unused}" not in assembly
        threaded_work()
        warnings.simplefilter("ignore")
        for seed in range({first_seed}, {first_seed} + 24):
            print("seed", seed, flush=True)
            check(draw_case(seed))
    """
    run(script, RAREFY_CPU=level)


def test_kernels_and_the_runtime_compile_for_aarch64(run):
    run("""
        import warnings
        import llvmlite.binding as llvm
        from fuzzing.programs import draw_case
        from rarefy.runtime import entry, host, jit, pool

        llvm.initialize_all_targets(), llvm.initialize_all_asmprinters()
        arm = host.Cpu("aarch64-unknown-linux-gnu", "generic", "+neon", 16)
        for function in entry._entry, pool._worker, pool._run, pool._on_interrupt:
            assert "\\tldr\\tx" in jit.listing([function()], True, arm)

        warnings.simplefilter("ignore")
        cases = [draw_case(seed) for seed in range(200, 220)]
        A = graph()
        host.cpu = jit.cpu = lambda: arm
        spmm = rf.kernel("C[i,k] = A[i,j] * B[j,k]")
        assert "fmla\\tv" in spmm.emit("asm", A=A, B=np.ones((A.shape[1], 64)))
        for case in cases:
            print(case.source, flush=True)
            kernel = rf.kernel(case.source, **case.options)
            assert "%r" not in kernel.emit("asm", case.sizes, **case.operands)
    """)


def test_an_unknown_cpu_is_named(run):
    script = """
        try:
            rf.compute("y[i] = x[i]", x=np.ones(3))
        except rf.RarefyError as error:
            print(error)
    """
    assert "RAREFY_CPU is 'pentium'" in run(script, RAREFY_CPU="pentium")
