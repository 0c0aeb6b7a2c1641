"""A word count as for Hadoop Streaming: streaming.py map|reduce."""

import itertools
import sys

if sys.argv[1] == "map":
    for line in sys.stdin:
        sys.stdout.write("".join(f"{word}\t1\n" for word in line.split()))
else:
    pairs = (line.split("\t") for line in sys.stdin)
    for word, group in itertools.groupby(pairs, key=lambda pair: pair[0]):
        print(word, sum(int(count) for _, count in group), sep="\t")
