"""Prints each user's ten best unseen items, from a model of @mf."""

import sys

import numpy as np

model = dict(np.load(sys.argv[1]))
users, items = (model[side].tobytes().decode().splitlines() for side in ("users", "items"))
starts, seen = model["seen_starts"], model["seen"]
for first in range(0, len(users), 256):
    scores = model["user_factors"][first : first + 256] @ model["item_factors"].T + model["item_bias"]
    for user, row in enumerate(scores, first):
        row[seen[starts[user] : starts[user + 1]]] = -np.inf
    for user, (row, best) in enumerate(zip(scores, np.argpartition(scores, -10)[:, -10:], strict=True), first):
        sys.stdout.writelines(f"{users[user]}\t{items[item]}\t{row[item]:f}\n" for item in best[np.argsort(-row[best])])
