"""`best`: a fine-tuned pretrained encoder, blended with `fast`. Predicting with it needs no torch."""
