"""What the Submit page says of a judgement, and its plot of error against rounding."""

import json
import math
import re

HOSTILE = "<img src=x onerror=alert(1)>"


def upload(page, content):
    page.goto("/submit")
    file = {"name": "seen.json", "mimeType": "application/json", "buffer": content.encode()}
    page.locator("input[type=file]").set_input_files(file)


def answer_with(page, **judgement):
    """Shows a judgement that no small case would give, by answering in the server's place."""
    answer = {"judgement": {"backend": "npu", "verdict": "VERDICT_MISMATCH", **judgement}}
    case = {"name": "model", "answers": [answer], "notes": [], "drawn": []}
    reply = {"cases": [case], "unread": []}
    page.route("**/api/Submit", lambda route: route.fulfill(json=reply))
    upload(page, "{}")


def point(name, verdict="PASS", error=0.0, rounding=0.0):
    figures = {"error": error, "rounding": rounding}
    return {"node": name, "op": "MatMul", "verdict": f"VERDICT_{verdict}", **figures}


def heights(page, kind):
    """How far down the plot each mark of a kind lies."""
    path = page.locator(f".error-plot path.{kind}").get_attribute("d")
    return [float(y) for y in re.findall(r"M[^,]+,([^a-z]+)", path)]


def chain_with_a_wrong_sigmoid():
    """Four nodes with all their results recorded. The third computes Tanh in place of Sigmoid."""
    shape = {"dtype": "float32", "dims": [16]}
    values = [i / 7 - 1 for i in range(16)]
    inputs = [{"name": "v0", **shape, "data": values}]
    steps = [("Sin", math.sin), ("Exp", math.exp), ("Sigmoid", math.tanh), ("Sqrt", math.sqrt)]
    nodes, outputs = [], []
    for i, (op, function) in enumerate(steps):
        values = [function(value) for value in values]
        nodes.append({"op": op, "inputs": [f"v{i}"], "outputs": [f"v{i + 1}"]})
        outputs.append({"name": f"v{i + 1}", **shape, "data": values})
    graph = {"inputs": inputs, "nodes": nodes, "outputs": outputs}
    return json.dumps({"opdiff_case": 1, "opsets": {"": 13}, **graph})


def test_recorded_intermediates_show_the_wrong_node(page, expect):
    upload(page, chain_with_a_wrong_sigmoid())
    row = page.get_by_role("row").filter(has=page.get_by_role("cell", name="recorded", exact=True))
    expect(row).to_contain_text("First wrong at node 2 (Sigmoid)")
    expect(row.locator(".figures")).to_have_text(re.compile("Judged by .* · error .* · rounding "))
    expect(row.get_by_role("img", name="Error against rounding at 4 nodes")).to_be_visible()
    expect(row.locator(".legend")).to_contain_text("1 mismatch")
    expect(row.locator("output")).to_contain_text("node 2 (Sigmoid): mismatch, error")


def test_a_judgement_gives_its_sentence_and_figures(page, expect):
    sentence = "error 0, as from a float32 accumulator"
    figures = {"basis": "BASIS_ESTIMATE", "error": 0, "rounding": 0.00066}
    answer_with(page, verdict="VERDICT_PASS", detail=sentence, nodes=[], **figures)
    expect(page.locator(".sentence")).to_have_text(sentence)
    expect(page.locator(".figures")).to_have_text(
        "Judged by the estimate · error 0 · rounding 6.6e-4"
    )
    expect(page.locator(".error-plot")).to_have_count(0)


def test_the_plot_has_a_log_scale_with_rows_for_zero_and_infinity(page, expect):
    errors = [0, 1e-7, 1e-5, 1e-3, 1e308]
    answer_with(page, nodes=[point(f"n{i}", error=error) for i, error in enumerate(errors)])
    expect(page.locator(".error-plot output")).to_contain_text("error not finite")
    zero, small, middle, large, infinite = heights(page, "error")
    assert zero > small > middle > large > infinite
    assert math.isclose(small - middle, middle - large)


def test_any_of_500_nodes_can_be_read_out(page, expect):
    nodes = [point(f"/layer.{i}/MatMul", error=1e-7, rounding=1e-6) for i in range(500)]
    nodes[300] = point(HOSTILE, "MISMATCH", 0.25, 1e-6)
    nodes[301] = point("/noise", "UNJUDGED")
    answer_with(page, firstNode=HOSTILE, nodes=nodes)
    plot, readout = page.locator(".error-plot svg"), page.locator(".error-plot output")
    expect(readout).to_have_text(f"{HOSTILE} (MatMul): mismatch, error 2.5e-1, rounding 1.0e-6")
    expect(page.locator("main img")).to_have_count(0)
    marks = {kind: len(heights(page, kind)) for kind in ["error", "mismatch", "unjudged"]}
    assert marks == {"error": 498, "mismatch": 1, "unjudged": 1}
    plot.press("ArrowRight")
    expect(readout).to_have_text("/noise (MatMul): not judged")
    plot.hover(position={"x": 5, "y": 50})
    expect(readout).to_contain_text("/layer.0/MatMul (MatMul): pass")
