"""Our own encoders, and the wrappers that make timm's and torchvision's networks into encoders."""
