from pipeline.report.charts import chart


def test_users_text_never_reaches_the_drawing():
    """Matplotlib would read dollars as mathematics, and lacks a Chinese font."""
    name = r"拉 <b> $\oops$"
    made = chart(
        name, name, "epoch", {name: ([1, 2], [3, 4])}, {name: "#000"}, spans=[(1, 1.5, name)]
    )
    assert (made.title, list(made.legend)) == (name, [name])
    assert made.svg.startswith("<svg") and ">epoch<" in made.svg
    assert not any(text in made.svg for text in ("拉", "oops", "http"))
