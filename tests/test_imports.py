"""`lint-imports` checks the layers. This checks the circles that it lets through."""

import pytest


def test_no_circle_of_imports_has_more_than_three_modules():
    graph = pytest.importorskip("grimp").build_graph(
        "rarefy", cache_dir=None, exclude_type_checking_imports=True
    )
    for module in graph.modules:
        circle = graph.find_upstream_modules(module) & graph.find_downstream_modules(module)
        assert len(circle | {module}) <= 3, sorted(circle)
