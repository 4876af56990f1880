"""Data augmentation, in two stages.

`views`, `clip_views` and `negatives` make new pictures and clips before the hands are detected.
`stills`, `pairs`, `clips` and `ismail` change each batch of features during training.
"""
