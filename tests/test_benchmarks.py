"""A benchmark runs seldom, so what it must keep up with is checked here."""

from benchmarks.routes.coverage import missing


def test_every_route_and_command_has_a_case_in_the_benchmark():
    assert missing() == []
