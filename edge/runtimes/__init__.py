"""Running a bundle's graphs, and the choice among them."""

from edge.runtimes.choice import Runner, choose_runner

__all__ = ["Runner", "choose_runner"]
