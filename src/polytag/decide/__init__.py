"""Calibration, goals and rules: scores in, label sets out. Written once, for every model."""
