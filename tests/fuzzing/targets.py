"""Draws a machine and a set of rules, so that small operands get the plans of large ones."""

from dataclasses import replace

from rarefy.compiler.schedule.rules import RULES
from rarefy.runtime import host

TINY_CACHES = {"first_cache": 16, "second_cache": 16}
# Each is drawn with this chance.
CHANGES = [
    (0.7, {"thread_work": 1, "chunk_work": 20, "copy_work": 0.1}),
    (0.7, {"step": 0, "compared_from": 0}),
    (0.7, {"split_from": 0, "guarded_from": 0, "much_larger": 0, "long_merges": 0}),
    (0.6, {"small_operand": -1}),  # a plan for the case's own sizes, and not for nominal ones
    (0.7, {"toy_side": 0}),
    (0.4, {"specialise_from": 1, "least_calls": 1, "waits_from": 0}),
    (0.3, {"never_dense": 0}),
    (0.3, {"flags_per_scan": 0.5}),
    (0.3, {"flags_per_scan": 1 / 64}),
    (0.3, {"bucket": 0, "flag": 100}),
    (0.3, {"longest_sum": 2}),
    (0.2, {"lopsided": 1, "prefetch": 1, "peeled_trips": 2}),
    (0.5, {"tile_code": 0, "panel_work": 0, "sorted_ranges": 4, **TINY_CACHES}),
    # The vectors of other CPUs, which LLVM splits or pads for this one.
    (0.15, {"vector_bytes": 16}),
    (0.15, {"vector_bytes": 64}),
    (0.2, {"repacked_from": 0}),  # the case is then also run with its tensors bound
]


def draw_target(rng, threads):
    drawn = (change for chance, change in CHANGES if rng.random() < chance)
    return replace(host.target(threads), **{k: v for change in drawn for k, v in change.items()})


def draw_rules(rng):
    return frozenset(rule.name for rule in RULES if rng.random() < 0.5)
