"""Plan drawn formulas at two sizes: `python tools/fuzz_costs.py COUNT [FIRST_SEED]`.

It prints each whose cost follows the shape, though the manual does not say that it may.
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from fuzzing.formulas import MOST_GROWTH, draw_formula, growth


def main():
    count, first = int(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 0
    planned = cliffs = 0
    for seed in range(first, first + count):
        if not (formula := draw_formula(seed)).listed:
            planned += 1
            if (ratio := growth(formula)) > MOST_GROWTH:
                cliffs += 1
                print(f"seed {seed}: {ratio:.0f} times the cost: {formula.source}", flush=True)
    print(f"{planned} formulas, {cliffs} follow the shape")
    return int(cliffs > 0)


if __name__ == "__main__":
    sys.exit(main())
