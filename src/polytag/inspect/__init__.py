"""The work around a model: why it said so, which labels are wrong, and what to label next."""
