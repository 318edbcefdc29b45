"""The stages of a review. `checks/pipeline.py` calls them in order."""
