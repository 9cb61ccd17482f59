"""Sequential patterns by their definition: list every subsequence of every sequence."""

import random
from collections import Counter
from itertools import combinations

import pyarrow as pa


def random_sequences(seed, sequences=14, items=4, longest=5, ties=0.3):
    """Each sequence maps a time to its items. Some are copies, so that not every pattern is closed."""
    rng = random.Random(seed)
    drawn = [
        {
            time: {rng.randrange(items) for _ in range(1 + 2 * (rng.random() < ties))}
            for time in rng.sample(range(-4, 8), rng.randint(1, longest))
        }
        for _ in range(sequences)
    ]
    return drawn + drawn[: seed % 3] * 2


def as_events(sequences, **constants):
    """A long table, shuffled, and with repeated lines."""
    events = [(7 * at, t, item) for at, each in enumerate(sequences) for t in each for item in each[t]]
    events += events[::4]
    random.Random(0).shuffle(events)
    return pa.Table.from_pylist([{"who": who, "t": t, "what": item, **constants} for who, t, item in events])


def patterns_of(sequence, max_gap):
    ending = {}
    for time in sorted(sequence):
        items = sorted(sequence[time])
        elements = [each for n in range(1, len(items) + 1) for each in combinations(items, n)]
        near = [found for t, found in ending.items() if max_gap is None or time - t <= max_gap]
        ending[time] = {(*before, element) for before in {()}.union(*near) for element in elements}
    return set().union(*ending.values())


def frequent(sequences, min_count, max_gap=None):
    counts = Counter(pattern for each in sequences for pattern in patterns_of(each, max_gap))
    return {pattern: count for pattern, count in counts.items() if count >= min_count}


def size(pattern):
    return sum(map(len, pattern))


def is_part(part, whole):
    return any(
        all(set(small) <= set(large) for small, large in zip(part, chosen, strict=True))
        for chosen in combinations(whole, len(part))
    )


def closed(counts):
    return {
        pattern: count
        for pattern, count in counts.items()
        if not any(n == count and other != pattern and is_part(pattern, other) for other, n in counts.items())
    }


def in_order(counts, max_size=None):
    kept = [each for each in counts.items() if size(each[0]) <= (max_size or size(each[0]))]
    return sorted(kept, key=lambda each: (-each[1], size(each[0]), each[0]))


def nested(lists):
    return tuple(map(tuple, lists))


def found_patterns(result):
    return [(nested(pattern), count) for pattern, count in result.select('pattern, "count"').fetchall()]
