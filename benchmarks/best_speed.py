"""The speed of `best` beside Transformers' Trainer and sentence-transformers, with one encoder. Run it alone."""

import tempfile
import time
from unittest.mock import patch

import numpy as np
import torch
import transformers
from best import ENCODER, sample
from corpus import Corpus, arguments, print_table
from measuring import timed
from sentence_transformers import SentenceTransformer

from polytag import Tagger
from polytag.models.neural import hardware, loop

ROWS, PEER_ROWS, PREDICTED, SINGLES = 2048, 512, 2000, 100


def ours(rows, dev):
    """Texts a second in the training loop, and the tagger."""
    seconds, run = [], loop.Trainer.run

    def clocked(trainer):
        found = timed(lambda: run(trainer), 1)
        seconds.append(found[0])
        return found[1]

    with patch.object(loop.Trainer, "run", clocked):
        tagger = Tagger("best", settings={"encoder": ENCODER, "epochs": 1}).fit(*rows, dev=dev)
    return len(rows.texts) / seconds[0], tagger


def trainer(corpus, rows, **changes):
    tokenizer, marks = transformers.AutoTokenizer.from_pretrained(ENCODER), corpus.matrix(rows.labels).astype(float)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        ENCODER, num_labels=marks.shape[1], problem_type="multi_label_classification"
    )
    pairs = zip(rows.texts, marks.tolist(), strict=True)
    data = [{**tokenizer(text, truncation=True, max_length=128), "labels": labels} for text, labels in pairs]
    with tempfile.TemporaryDirectory() as folder:
        quiet = {"save_strategy": "no", "report_to": "none", "disable_tqdm": True, "use_cpu": True}
        settings = transformers.TrainingArguments(folder, num_train_epochs=1, **quiet, **changes)
        work = transformers.Trainer(model, settings, train_dataset=data, processing_class=tokenizer).train
        return len(data) / timed(work, 1)[0]


def rates(predict, texts):
    """Texts a second, and the median milliseconds for one."""
    predict(texts[:64])
    singles = []
    for text in texts[:SINGLES]:
        start = time.perf_counter()
        predict([text])
        singles.append(time.perf_counter() - start)
    return len(texts) / timed(lambda: predict(texts), 1)[0], 1000 * float(np.median(singles))


def main():
    given = arguments(__doc__, ["goemotions"]).parse_args()
    corpus = Corpus(given.data / given.sets[0])
    rate, tagger = ours(sample(corpus.train, ROWS)[0], sample(corpus.dev, 300)[0])
    rows, bf16 = sample(corpus.train, PEER_ROWS)[0], hardware.native_precision("cpu") == "bf16"
    tuned = {"bf16": bf16, "train_sampling_strategy": "group_by_length", "per_device_train_batch_size": 32}
    peers = {"defaults": trainer(corpus, rows), f"grouped, batch 32, bf16={bf16}": trainer(corpus, rows, **tuned)}
    found = {"polytag": [rate, ""]} | {
        f"Trainer, {name}": [peer, f"{rate / peer:.1f}×"] for name, peer in peers.items()
    }
    print_table(f"Fine-tuning on {torch.get_num_threads()} threads", ["texts/s", "ratio"], found)
    texts = corpus.test.texts[:PREDICTED]
    own, peer = rates(tagger.predict, texts), rates(SentenceTransformer(ENCODER, device="cpu").encode, texts)
    found = {"polytag": own, "sentence-transformers": peer, "ratio": [own[0] / peer[0], peer[1] / own[1]]}
    print_table("Prediction", ["texts/s", "one text, ms"], found)


if __name__ == "__main__":
    main()
