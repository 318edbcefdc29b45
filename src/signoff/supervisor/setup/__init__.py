"""Help before a run: the doctor, drafts of a protocol, a dry run of its checks, and the choice of models."""
