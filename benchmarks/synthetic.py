"""Seeded data sets, written as JSON for both sides to read."""

import json
import math
import random
from pathlib import Path


def write_readings(path: Path, count: int) -> None:
    """Noisy readings of a level that switches between -1 and 1."""
    generator = random.Random(0)
    readings, is_high = [], False
    for _ in range(count):
        readings.append(round(generator.gauss(1 if is_high else -1, 0.8), 4))
        is_high = generator.random() < (0.9 if is_high else 0.05)
    path.write_text(json.dumps({"readings": readings}))


def write_labelled_rows(path: Path, count: int) -> None:
    """Ten standard normal features a row, labelled by a logistic model."""
    generator = random.Random(0)
    bias, weights = -0.5, [generator.gauss(0, 0.5) for _ in range(10)]
    labels = []
    # Rows are streamed: a child's peak memory is never reported as lower than the harness's own.
    with path.open("w") as file:
        file.write('{"rows": [')
        for index in range(count):
            row = [round(generator.gauss(0, 1), 4) for _ in weights]
            score = bias + sum(weight * feature for weight, feature in zip(weights, row, strict=True))
            labels.append(generator.random() < 1 / (1 + math.exp(-score)))
            file.write(("," if index else "") + json.dumps(row))
        file.write('], "labels": ')
        json.dump(labels, file)
        file.write("}")
