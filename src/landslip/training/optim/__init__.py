"""From a batch to better weights: losses, optimisers, teachers and mixed precision."""
