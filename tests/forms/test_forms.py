from compare_with_ptxas import OK, compare, summary, too_lenient
from manual_page import PAGE, merged, page, read, show


def test_the_page_of_instructions_is_current():
    assert PAGE.read_text() == page(), "run: cmake --build build --target instructions_page"


def test_patterns_merge_only_where_that_allows_nothing_new():
    patterns = ["a.x.u32", "a.x.s32", "a.x.sat.{u32,s32}", "a.y.f32"]
    shown = [show(pattern) for pattern in merged([read(pattern) for pattern in patterns])]
    assert shown == ["a.x.sat?.{u32,s32}", "a.y.f32"]


def test_what_ptxas_rejects_is_rejected():
    verdicts = compare(".*", per_form=8, seed=1)
    assert sum(each.ours == OK for each in verdicts) > 1000
    assert summary(too_lenient(verdicts), examples=1) == ""
