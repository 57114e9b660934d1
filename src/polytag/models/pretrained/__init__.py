"""`best`: a fine-tuned pretrained encoder, blended with `fast`. Only `train.py` and `sizing.py` need torch."""
