"""The speed and accuracy of `fast` beside its peers, in one run. Run nothing else meanwhile."""

import accuracy
import speed
from corpus import SEVEN, Corpus, arguments

if __name__ == "__main__":
    given = arguments(__doc__, SEVEN).parse_args()
    corpora = {name: Corpus(given.data / name) for name in given.sets}
    speed.report(dict(list(corpora.items())[:3]))
    accuracy.report(corpora)
