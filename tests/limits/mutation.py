"""Seeded damage to valid samples, by structure and by bytes."""

import io
import json
import zipfile

import yaml

ODD_VALUES = [
    None, True, False, 0, -1, 2, 0.5, 1e308, -1e308, 10**30, 10**400, float("nan"), float("inf"),
    "", " ", "x", "0", "²", "٣", "1e999", "a\nb", "\0", "\ud800", "é" * 300, ".", "..", "a.b", "a:b", "**x", "[", "(",
    "{{", "{{ x }}", "{% if", "${", "[1]", '{"a": 1}', "file://x", "http://[", "%", "5%",
    [], [[]], [None], [1, "x"], [{}], ["x", "x"], {}, {"": 1}, {"x": None}, {"x": {"y": []}}, {"type": []},
]  # fmt: skip
ODD_BYTES = [
    *(bytes([byte]) for byte in b"\0\t\n\r \"'#&*,-.:;<>[\\]`{|}09\x80\xff"),
    b"\xef\xbb\xbf", b"\xff\xfe", b"\xe2\x80\xa8", b"\xc2\xb2", b"\\ud800", b"\\U99999999", b"---\n", b"<<: ", b"&a ",
    b"*a", b"!!int ", b"NaN", b"e999", b"9" * 5000, b"[" * 300, b"sep=", b"```",
]  # fmt: skip


def encoded(name, sample):
    """A list in a `.jsonl` file is its lines, and a mapping in an archive is its members."""
    if isinstance(sample, bytes):
        return sample
    if isinstance(sample, str):
        return sample.encode(errors="surrogatepass")
    if name.endswith((".eval", ".xlsx", ".zip")):
        with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
            for member, content in sample.items():
                archive.writestr(zipfile.ZipInfo(member), encoded(member, content), zipfile.ZIP_DEFLATED)
        return data.getvalue()
    if name.endswith(".jsonl") and isinstance(sample, list):
        return "".join(f"{json.dumps(line)}\n" for line in sample).encode()
    if name.endswith(".yaml"):
        return yaml.safe_dump(sample, sort_keys=False).encode()
    return json.dumps(sample).encode()


def damaged(random, name, sample):
    if isinstance(sample, str | bytes) or random.random() < 0.25:
        return with_odd_bytes(random, encoded(name, sample))
    if name.endswith((".eval", ".xlsx", ".zip")):
        member = random.choice(list(sample))
        return encoded(name, sample | {member: damaged(random, member, sample[member])})
    for _ in range(random.choice([1, 1, 2])):
        sample = with_odd_value(random, sample)
    return encoded(name, sample)


def with_odd_bytes(random, data):
    for _ in range(random.choice([1, 1, 2, 4])):
        start, other = random.randint(0, len(data)), random.randint(0, len(data))
        new = random.choice([b"", data[other : other + 20], *random.choices(ODD_BYTES, k=4)])
        data = data[:start] + new + data[start + random.choice([0, 0, 0, 1, 1, 3, 10, len(data)]) :]
    return data


def with_odd_value(random, sample):
    """A copy with one value replaced, dropped, doubled, or put under another key."""
    top = [json.loads(json.dumps(sample))]
    slots = list(_slots(top))
    (holder, key), (other, other_key) = random.choice(slots), random.choice(slots)
    move = random.random()
    if move < 0.65 or holder is top:
        holder[key] = random.choice(ODD_VALUES)
    elif move < 0.8:
        del holder[key]
    elif move < 0.9:
        holder[key] = json.loads(json.dumps(other[other_key]))
    elif isinstance(holder, list):
        holder.append(holder[key])
    else:
        holder[random.choice([str(other_key), "", "a.b"])] = holder.pop(key)
    return top[0]


def _slots(holder):
    for key in holder if isinstance(holder, dict) else range(len(holder)):
        yield holder, key
        if isinstance(holder[key], dict | list):
            yield from _slots(holder[key])
