"""What a person can do to a run from outside it: apply, undo, steer, queue and prune."""
