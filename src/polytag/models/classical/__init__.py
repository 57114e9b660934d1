"""The classical baselines, on scikit-learn: `br`, `cc`, `lp` and `nb`."""
