"""Codecs: how the tensors of a message are made smaller for a link."""

from fedorbit.network.codecs.base import ChangeCodec, Codec, Context

__all__ = ["ChangeCodec", "Codec", "Context"]
