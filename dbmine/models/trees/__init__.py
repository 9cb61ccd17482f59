"""The one tree that single trees, ensembles, imports and explanations share, and its translation to SQL."""
