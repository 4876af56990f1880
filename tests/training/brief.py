"""Training runs that only check a network's mechanics, and are too short to learn anything."""

from unittest.mock import patch

import signserve


def train_briefly(data, name, folder, **options):
    """Trains `folder`'s recipe.toml into its model_store, although the model scores near chance."""
    with patch("signserve.training.trainer.check_above_chance"):
        signserve.train(data, name, recipe=folder / "recipe.toml", model_store=folder / "model_store", **options)
