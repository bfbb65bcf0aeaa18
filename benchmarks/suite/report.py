"""Prints figures as Markdown tables."""

from statistics import geometric_mean

from .workloads import WORKLOADS


def print_table(headings, rows):
    def cell(value):
        if isinstance(value, str):
            return value
        return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"

    for row in [headings, ["---"] * len(headings), *rows]:
        print("| " + " | ".join(map(cell, row)) + " |")
    print()


def fastest_peer(row):
    return min((name for name in row if name != "rarefy"), key=lambda name: row[name].seconds)


def speedup(row, peer=None):
    return row[peer or fastest_peer(row)].seconds / row["rarefy"].seconds


def print_times(table):
    peers = list(dict.fromkeys(name for row in table.values() for name in row if name != "rarefy"))
    libraries = [*peers, "rarefy"]
    print("Milliseconds for the best call, and speed-ups.\n")
    print_table(
        ["kernel", "input", *libraries, "over SciPy", "over the fastest peer"],
        [
            [
                *case,
                *(row[name].seconds * 1e3 if name in row else "" for name in libraries),
                speedup(row, "scipy"),
                speedup(row),
            ]
            for case, row in table.items()
        ],
    )


def print_bandwidth(table, bandwidth):
    def share(row, library):
        moved = row["scipy"].operands + row["scipy"].result
        return f"{moved / row[library].seconds / bandwidth:.0%}"

    print(
        f"Bytes of operands and result a second, as a share of a copy's {bandwidth / 1e9:.1f} GB/s."
        "\nAn input that fits in the caches can pass 100%.\n"
    )
    print_table(
        ["kernel", "input", "MB", "fastest peer", "rarefy"],
        [
            [
                *case,
                (row["scipy"].operands + row["scipy"].result) / 1e6,
                share(row, fastest_peer(row)),
                share(row, "rarefy"),
            ]
            for case, row in table.items()
            if WORKLOADS[case[0]].memory_bound
        ],
    )


def print_costs(table):
    print(
        "Compile time is the first call less the best, with an empty kernel cache: it is small"
        "\nwhere an earlier case made the same code. Memory is what one call adds, in MB.\n"
    )
    print_table(
        ["kernel", "input", "compile, ms", "result", "SciPy's peak", "rarefy's peak"],
        [
            [
                *case,
                f"{max(row['rarefy'].first - row['rarefy'].seconds, 0) * 1e3:.0f}",
                *(
                    f"{size / 1e6:.1f}"
                    for size in (row["rarefy"].result, row["scipy"].peak, row["rarefy"].peak)
                ),
            ]
            for case, row in table.items()
        ],
    )


def print_summary(table, threads):
    for peer, name in (("scipy", "SciPy"), (None, "the fastest peer")):
        ratios = {case: speedup(row, peer) for case, row in table.items()}
        worst = min(ratios, key=ratios.get)
        print(
            f"{len(ratios)} cases on {threads} thread(s): {geometric_mean(ratios.values()):.2f}x "
            f"{name} (geometric mean); the worst is {ratios[worst]:.2f}x on {', '.join(worst)}"
        )
