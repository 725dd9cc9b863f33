"""Work is counted, not timed, so that the same input is decided on every machine."""


class OverBudget(Exception):
    """The question is left undecided."""


class Budget:
    def __init__(self, steps: int) -> None:
        self.left = steps

    def spend(self, steps: int) -> None:
        self.left -= steps
        if self.left < 0:
            raise OverBudget
