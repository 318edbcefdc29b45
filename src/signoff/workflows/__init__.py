"""Ways to put the one loop to work: verify, swarm, compete, evolve, Occam, delivery and the queue.

A workflow iterates over tasks or child runs, and never over turns. It may import `supervisor` and all below that.
"""
