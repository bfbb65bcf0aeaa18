"""Machine code must reach its constants and callees, wherever the system maps them."""

import sys

import pytest


def test_kernels_link_beside_a_large_array(run):
    run("""
        x = np.linspace(0, 1, 10)
        rf.compute("y[i] = exp(x[i])", x=x)
        wider_than_32_bit_offsets_reach = np.zeros(3 * 2**27)
        for n in range(150):
            y = rf.compute(f"y[i] = exp(x[i] + {n / 256})", x=x, vector_width=1)
            assert np.allclose(y, np.exp(x + n / 256))
    """)


@pytest.mark.skipif(sys.platform != "linux", reason="knows that Linux maps from the top down")
def test_a_kernel_links_when_only_one_page_is_free_on_one_side_of_a_large_array(run):
    """The test above meets this by chance: a linker that maps its sections singly splits them."""
    run("""
        import mmap

        def page():
            return np.frombuffer(mmap.mmap(-1, mmap.PAGESIZE), "u1")

        x = np.linspace(0, 1, 10)
        rf.compute("y[i] = exp(x[i])", x=x)
        above = [page() for _ in range(3)]
        large, plugs = np.zeros(3 * 2**27), []
        for n in range(3):
            while (plug := page()).ctypes.data > large.ctypes.data:
                plugs.append(plug)
            above.pop()
            assert np.allclose(rf.compute(f"y[i] = exp(x[i] + {n})", x=x), np.exp(x + n))
    """)
