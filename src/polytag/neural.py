"""For researchers: the pieces with which to write and register an encoder or a head. See docs/neural.md."""

from polytag.extras import needing

with needing("torch", "polytag.neural"):
    from polytag.models.neural.parts import Encoded, Encoder, Head, Targets
    from polytag.models.neural.registry import register_encoder, register_head

__all__ = ["Encoded", "Encoder", "Head", "Targets", "register_encoder", "register_head"]
