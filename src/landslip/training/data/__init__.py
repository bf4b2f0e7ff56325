"""From labelled images to batches: decoding, the split, sampling and augmentation."""
