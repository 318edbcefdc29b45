"""All that talks to a model: the agents' engines, the judge's models, the Responses wire and the scripted model.

It starts engines and uses the network. It may import `workspace`, `config` and `core`.
"""
