"""What one training needs: loops, sampler, optimiser, hooks, checkpoints and processes."""
