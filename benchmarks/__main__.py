"""Run a benchmark: ``python -m benchmarks NAME [--seeds N]``."""

from __future__ import annotations

import argparse

from benchmarks import (
    accuracy,
    blind,
    few_labels,
    monitoring,
    paper_tables,
    real_transfer,
    search,
    speed,
    transfer,
    waiting,
    whole_machine,
    width,
)


def speed_and_width(seeds: range) -> None:
    """Print suites F and J and the width table, which have no seeds."""
    speed.suite_f()
    waiting.suite_j()
    width.table()


# Each benchmark, and how many seeds it runs by default.
BENCHMARKS = {
    "A": (accuracy.suite_a, 3),
    "B": (accuracy.suite_b, 3),
    "C": (accuracy.suite_c, 3),
    "D": (accuracy.suite_d, 3),
    "E": (few_labels.suite_e, 5),
    "F": (lambda seeds: speed.suite_f(), 1),
    "G": (blind.suite_g, 3),
    "H": (transfer.suite_h, 3),
    "I": (monitoring.suite_i, 3),
    "J": (lambda seeds: waiting.suite_j(), 1),
    "K": (real_transfer.suite_k, 3),
    "L": (whole_machine.suite_l, 3),
    "M": (whole_machine.suite_m, 3),
    "width": (lambda seeds: width.table(), 1),
    "speed": (speed_and_width, 1),
    "labels": (accuracy.target_labels, 3),
    "ablation": (accuracy.ablation, 1),
    "verdicts": (accuracy.verdicts, 1),
    "search": (search.label_free_scores, 1),
    "wda-paper": (paper_tables.wda_table, 1),
    "motl-paper": (paper_tables.motl_tables, 1),
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("names", nargs="+", choices=BENCHMARKS)
parser.add_argument("--seeds", type=int)
arguments = parser.parse_args()
for name in arguments.names:
    benchmark, n_seeds = BENCHMARKS[name]
    benchmark(range(arguments.seeds or n_seeds))
