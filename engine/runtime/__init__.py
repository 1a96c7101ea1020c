"""Running a machine: the driver, each step's journal, the scheduler and the budget."""
