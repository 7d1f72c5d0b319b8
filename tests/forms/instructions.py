"""Makes instructions from the table of forms: those that it allows, and near misses."""

import itertools
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
FORM_TOOL = ROOT / "build/bin/form_tool"

Role = dict[str, Any]
Form = dict[str, Any]


def words_in(text: str) -> list[str]:
    return text.split()


REGISTER_TYPES = words_in("pred b8 b16 b32 b64 b128 u8 u16 u32 u64 s16 s32 s64 f16 f16x2 f32 f64")
TYPES = REGISTER_TYPES + words_in("""s8 b1 u2 s2 u4 s4 u16x2 s16x2 bf16 bf16x2 tf32
    e4m3 e5m2 e4m3x2 e5m2x2""")
# Tried on every opcode, beside the modifiers of its own forms.
COMMON_MODIFIERS = words_in("""
    rn rz rm rp rna rni rzi rmi rpi ftz sat satfinite relu approx full lo hi wide
    cc NaN xorsign abs noftz oob sync aligned uni weak volatile relaxed acquire release acq_rel sc
    mmio cta cluster gpu sys global shared shared::cta shared::cluster local const param
    param::entry v2 v4 v8 nc L2::cache_hint L2::128B L1::evict_last L2::evict_last""")
LITERALS = ["0", "1", "1", "2", "4", "8", "16", "128", "-1"]
SELECTORS = ["", "", "", ".b0", ".b3", ".h1", ".h10", ".h32", ".b3210", ".b7654", ".b10"]
STRANGERS = [f"{name}_0" for name in REGISTER_TYPES] + ["1", "300", "-1", "1.0", "0f3F800000", "_"]
STRANGERS += ["!pred_0", "-s32_0", "%laneid", "in_global", "[u64_0]", "[in_shared]", "[in_const]"]

VARIABLES = "".join(f".{space} .u64 in_{space}[4];" for space in ("global", "shared", "const"))
LABELS = "place: places: .branchtargets place;"


def registers_for(text: str) -> str:
    """Declares the registers that the text uses."""
    used = set(re.findall(r"\b(\w+)_\d", text))
    return "".join(f".reg .{name} {name}_<256>;" for name in REGISTER_TYPES if name in used)


def bits_of(kind: str) -> int:
    if kind == "pred":
        return 1
    width = 8 if kind.startswith("e") else int(re.findall(r"\d+", kind)[0])
    return max(8, width * (2 if kind.endswith("x2") else 1))


class Operands:
    """Writes operands that suit some roles, for one instruction's modifiers."""

    def __init__(self, modifiers: list[str], rng: Random) -> None:
        self.modifiers = modifiers
        self.types = [modifier for modifier in modifiers if modifier in TYPES]
        self.rng = rng
        self.numbers = itertools.count()

    def of(self, roles: list[Role]) -> list[str]:
        operands: list[str] = []
        for role in roles:
            if role["optional"] and self.rng.random() < 0.5:
                continue
            text = self.one(role)
            operands.append(f"{operands.pop()}|{text}" if role["after_bar"] else text)
        return operands

    def one(self, role: Role) -> str:
        if role["kind"] == "handle":
            return f"[{', '.join(self.of(role['parts']))}]"
        if role["kind"] != "value":
            return {"address": "[u64_0]", "label": "place", "labels": "places"}[role["kind"]]
        if role["literal"]:
            kind = self.type_of(role)
            return "0.5" if kind in ("f32", "f64") else self.rng.choice(LITERALS)
        kind, length = self.type_of(role), self.length_of(role)
        if length is None:
            return self.register(kind) + (self.rng.choice(SELECTORS) if role["selector"] else "")
        if role["count"] == "parts":
            kind = f"b{bits_of(kind) // length}"
        return "{" + ", ".join(self.register(kind) for _ in range(length)) + "}"

    def type_of(self, role: Role) -> str:
        named = self.types[role["position"] :] or ["b32"]
        kind: str = role["type"] or named[0]
        return f"b{2 * bits_of(kind)}" if role["doubled"] else kind

    def length_of(self, role: Role) -> int | None:
        name = ".".join(self.modifiers)
        vector = re.search(r"\bv(\d)\b", name)
        columns = re.search(r"\bm64n(\d+)", name)
        if role["count"] == "any" and columns:
            return int(columns[1]) // self.rng.choice([2, 4])
        lengths = {
            "fixed": role["length"],
            "vector": int(vector[1]) if vector else None,
            "any": self.rng.choice([1, 2, 2, 3, 4, 4, 5, 8]),
            "parts": self.rng.choice([2, 4]),
        }
        return lengths.get(role["count"])

    def register(self, kind: str) -> str:
        held = kind if kind in REGISTER_TYPES else f"b{min(max(bits_of(kind), 8), 128)}"
        return f"{held}_{next(self.numbers) % 256}"


@dataclass(frozen=True)
class Sample:
    form: Form
    modifiers: list[str]
    operands: list[str]

    def __str__(self) -> str:
        return f"{'.'.join([self.form['opcode'], *self.modifiers])} {', '.join(self.operands)};"


def names_of(form: Form, most: int, rng: Random) -> list[list[str]]:
    """All the form's combinations of modifiers, or a sample if there are more than `most`."""
    places = form["places"]
    if math.prod(map(len, places)) <= most:
        return [[word for word in name if word] for name in itertools.product(*places)]
    # Half of the sample is sparse, as many optional modifiers exclude each other.
    return [
        [
            word
            for place in places
            if (word := "" if "" in place and rng.random() < sparseness else rng.choice(place))
        ]
        for sparseness in itertools.islice(itertools.cycle([0, 0.7]), most)
    ]


def allowed(form: Form, most: int, rng: Random) -> Iterator[Sample]:
    """Instructions that fit the form's texts. Its check may still refuse them."""
    names = names_of(form, most, rng)
    for modifiers in itertools.islice(itertools.cycle(names), max(len(names), most // 2)):
        yield Sample(form, modifiers, Operands(modifiers, rng).of(form["roles"]))


def with_other_modifiers(sample: Sample, words: list[str], rng: Random) -> Sample:
    """Drops, adds, moves or replaces a modifier. The operands follow a new type or length."""
    form, modifiers, operands = sample.form, sample.modifiers, sample.operands
    changed = list(modifiers)
    at = rng.randrange(len(changed) + 1)
    removed = changed.pop(at) if at < len(changed) and rng.random() < 0.6 else ""
    if removed in TYPES:
        changed.insert(at, rng.choice(TYPES))
    elif removed and rng.random() < 0.3:
        changed.insert(rng.randrange(len(changed) + 1), removed)
    elif not removed or rng.random() < 0.6:
        word = rng.choice(rng.choice([words or COMMON_MODIFIERS, COMMON_MODIFIERS]))
        if word not in changed:
            changed.insert(at, word)
    if any(word in TYPES or re.fullmatch(r"v\d", word) for word in set(changed) ^ set(modifiers)):
        operands = Operands(changed, rng).of(form["roles"])
    return Sample(form, changed, operands)


def with_other_operands(sample: Sample, rng: Random) -> Sample:
    """Drops, adds or replaces an operand, or changes the type of a whole list."""
    changed = list(sample.operands)
    at = rng.randrange(len(changed) + 1)
    if at == len(changed):
        changed.append(rng.choice(["b32_0", "b64_0", "pred_0", "1"]))
    elif rng.random() < 0.05:
        del changed[at]
    elif changed[at].startswith("{"):
        changed[at] = re.sub(r"\w+_", rng.choice(REGISTER_TYPES) + "_", changed[at])
    else:
        changed[at] = rng.choice(STRANGERS)
    return Sample(sample.form, sample.modifiers, changed)
