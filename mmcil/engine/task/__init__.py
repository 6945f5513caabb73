"""What segmentation and detection supply to the engine: data sets and metrics."""
