from harnest_plugin import text


def test_a_template_is_filled_once_and_an_empty_value_leaves_no_gap() -> None:
    assert text.fill("{a} {b} {c} {", a="{b}", b="2\n") == "{b} 2 {c} {"
    assert text.fill("top\n\n{gap}\n\nend\n", gap=" ") == "top\n\nend"


def test_a_clipped_text_keeps_both_ends() -> None:
    clipped = [text.clip("abcdé", limit) for limit in (5, 3, 0)]
    assert clipped == ["abcdé", "ab\n[2 characters cut]\né", "\n[5 characters cut]\n"]


def test_the_answer_is_the_last_object_that_fits_and_begins_a_line_or_block() -> None:
    reply = '{"n": 1}\n```json {"n": 2}```\nnot {"n": 3}\n{"other": 4}\n{broken'
    assert text.answer(reply, lambda found: found.get("n")) == 2
    assert text.answer(reply, lambda found: found.get("m")) is None
