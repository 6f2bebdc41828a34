"""Train a network, keeping checkpoints to measure, and count what it costs."""

from manicap.errors import needs_extra

with needs_extra("speech"):
    from manicap.training.by_name import train
    from manicap.training.costs import Cost, cost
    from manicap.training.loop import fit
    from manicap.training.recipe import Recipe
    from manicap.training.run import Run
    from manicap.training.task import Task

__all__ = ["Cost", "Recipe", "Run", "Task", "cost", "fit", "train"]
