"""The parts of the commands that measure `entity-gym train`: tasks, runs, rates and curves."""
