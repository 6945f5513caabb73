"""Generated images and labels."""
