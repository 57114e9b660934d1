"""Neural models: an encoder and a head, on one training loop. Only this package imports torch."""
