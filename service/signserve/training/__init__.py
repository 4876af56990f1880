"""Data sets, augmentation, fitting, calibration and evaluation."""
