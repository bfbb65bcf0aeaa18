"""Machine code must reach its constants and callees, wherever the system maps them."""


def test_kernels_link_beside_a_large_array(run):
    run("""
        x = np.linspace(0, 1, 10)
        rf.compute("y[i] = exp(x[i])", x=x)
        wider_than_32_bit_offsets_reach = np.zeros(3 * 2**27)
        for n in range(150):
            y = rf.compute(f"y[i] = exp(x[i] + {n / 256})", x=x, vector_width=1)
            assert np.allclose(y, np.exp(x + n / 256))
    """)
