"""Arrays in and out of the command, with NumPy as the judge."""

import json

import jsonschema
import numpy as np
import pytest

NUMPY_TYPES = {"u8": "u1", "u16": "u2", "u32": "u4", "u64": "u8", "s8": "i1", "s16": "i2"} | {
    "s32": "i4",
    "s64": "i8",
    "f16": "f2",
    "f32": "f4",
    "f64": "f8",
}
CUBE = np.arange(24).reshape(2, 3, 4)


def load_through_vgpu(work, buffer, **options):
    work.write("idle.vgpu.json", work.write_kernel("idle") | {"buffers": {"x": buffer}})
    return work.vgpu("run", "idle.vgpu.json", "--save", "x=out.npy", **options)


def assert_saved(work, expected):
    np.save(work / "expected.npy", expected)
    assert (work / "out.npy").read_bytes() == (work / "expected.npy").read_bytes()


def splitmix64(seed, count):
    for _ in range(count):
        seed = (seed + 0x9E3779B97F4A7C15) % 2**64
        z = (seed ^ seed >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
        yield z ^ z >> 31


@pytest.mark.parametrize(("name", "dtype"), NUMPY_TYPES.items())
def test_random_contents_follow_the_formula(work, name, dtype):
    low, high = (3, 100) if name[0] == "u" else (-100, 27)
    random = {"seed": 2**64 - 5, "min": low, "max": high}
    load_through_vgpu(work, {"type": name, "count": 2000, "random": random})
    values = [
        low + (high - low) * ((bits >> 11) / 2**53)
        if name[0] == "f"
        else low + bits % (high - low + 1)
        for bits in splitmix64(random["seed"], 2000)
    ]
    assert_saved(work, np.array(values).astype(dtype))


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize(
    "array",
    [
        CUBE.astype(">f8"),
        np.asfortranarray(CUBE.astype("<f4")),
        np.asfortranarray(CUBE.astype(">i2")),
        CUBE % 3 == 0,
        np.array(1.5, "f2"),
        np.zeros((3, 0), "u8"),
    ],
)
def test_npy_files_read_as_numpy_reads_them(work, array, version):
    with open(work / "in.npy", "wb") as file:
        np.lib.format.write_array(file, array, version)
    load_through_vgpu(work, {"file": "in.npy"})
    assert_saved(work, array.ravel().astype("u1" if array.dtype == bool else array.dtype.str[1:]))


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.zeros(2, "c8"), "complex"),
        (np.zeros(2, [("a", "f4"), ("shape", "i4")]), "structured"),
        (np.array(["ab"]), "'<U2'"),
        (np.array([None]), "'|O'"),
        (np.zeros(2, "M8[s]"), "'<M8[s]'"),
        (np.zeros(2, "f8"), "it holds f64 elements, not f32"),
        (np.zeros(2, "i4"), "it holds s32 elements, not f32"),
    ],
)
def test_other_npy_files_are_refused_by_name(work, array, message):
    np.save(work / "in.npy", array)
    assert message in load_through_vgpu(work, {"file": "in.npy", "type": "f32"}, status=2).stderr


def test_a_truncated_npy_file_is_refused(work):
    np.save(work / "in.npy", CUBE)
    (work / "in.npy").write_bytes((work / "in.npy").read_bytes()[:-8])
    errors = load_through_vgpu(work, {"file": "in.npy"}, status=2).stderr
    assert "needs 192 bytes of data, but it has 184" in errors


def test_the_schema_takes_the_samples_and_refuses_what_vgpu_refuses(saxpy):
    schema = json.loads((saxpy.root / "docs/launch-file.schema.json").read_text())
    validator = jsonschema.Draft202012Validator(schema)
    for path in saxpy.root.glob("samples/*/*.vgpu.json"):
        validator.validate(json.loads(path.read_text()))

    for change in (
        {"version": 2},
        {"launch": []},
        {"buffers": {"x": {"type": "f32", "count": 1, "fill": 0, "iota": 0}}},
        {"launches": [{"kernel": "saxpy", "grid": [1, 1, 1, 1], "block": [1]}]},
        {"expect": {"y": {"rtol": -1}}},
    ):
        document = saxpy.read_json("saxpy.vgpu.json") | change
        saxpy.write("bad.vgpu.json", document)
        saxpy.refusal("run", "bad.vgpu.json")
        assert not validator.is_valid(document)
