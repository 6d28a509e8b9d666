"""Torch and skorch: backbones, losses, the training loop and devices."""
