"""A trained `fast` model has a weight for every feature and label or, where labels are many, an index of them."""

from polytag.models.sparse.dense import DenseModel
from polytag.models.sparse.indexed import IndexedModel

Model = DenseModel | IndexedModel
