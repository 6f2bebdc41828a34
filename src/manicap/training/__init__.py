"""Train a network, keeping checkpoints to measure."""

from manicap.errors import needs_extra

with needs_extra("speech"):
    from manicap.training.by_name import train
    from manicap.training.loop import fit
    from manicap.training.recipe import Recipe
    from manicap.training.run import Run
    from manicap.training.task import Task

__all__ = ["Recipe", "Run", "Task", "fit", "train"]
