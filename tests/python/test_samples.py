import subprocess


def test_the_teaching_tool_says_the_same_in_both_languages(python, root):
    folder = root / "samples/embedding"
    printed = python(folder / "warp_view.py")
    # 32 adjacent integers fill 4 sectors, and those that lie 32 bytes apart have one each.
    assert f"line 3  {'#' * 32}  load touches 4 sectors" in printed
    assert f"line 6  {'#' * 32}  store touches 32 sectors" in printed
    assert "jump; the others do not" in printed
    assert subprocess.check_output(root / "build/bin/warp_view", cwd=folder, text=True) == printed


def test_the_autograder_tells_wrong_results_from_races(python, root):
    def grade(name, status):
        folder = root / "samples/embedding"
        return python(folder / "autograde.py", folder / f"submissions/{name}.cu", status=status)

    assert grade("correct", 0).startswith("pass")
    assert "line 5: race" in grade("racy", 1)
    wrong = grade("wrong", 1)
    assert "wrong result for n = 31" in wrong
    assert "race:" not in wrong
