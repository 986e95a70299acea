"""A satellite: one data shard, local training, and a gateway to the ground."""
