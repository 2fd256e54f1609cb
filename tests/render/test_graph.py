from xml.etree import ElementTree

import pygraphviz
import pytest

from specc import SpecError
from specc.render.graph import plate_graph
from specc.render.structure import structure
from tests.fits import lowered


def texts(graph):
    return [node.text for node in ElementTree.fromstring(graph.picture("svg")).iterfind(".//{*}text")]


def scalars(count):
    priors = "".join(f"  b{at}: Normal(0, 1)\n" for at in range(count))
    terms = " + ".join(f"b{at} * x{at}" for at in range(count))
    data = {f"x{at}": [1, 2] for at in range(count)} | {"y": [1, 2]}
    return lowered(f"data: {{t: {{}}}}\npriors:\n{priors}likelihoods:\n  y: Normal({terms}, 1)", {"t": data})


def test_each_variable_has_its_kind_and_parents():
    found = {node.name: (node.kind, [p.name for p in node.parents]) for node in structure(lowered())}
    assert found == {
        "g": ("data", []),
        "x": ("data", []),
        "sigma": ("prior", []),
        "b": ("prior", []),
        "mu": ("deterministic", ["b", "g", "x"]),
        "y": ("likelihood", ["mu", "sigma"]),
    }


def test_a_dim_argument_is_no_column():
    spec = """
    data: {rows: {values: {g: [a, b], y: [1, 2]}}}
    priors:
      a[g]: Normal(0, size(g))
    likelihoods:
      y: Normal(sum(a, g), 1)
    """
    assert [node.name for node in structure(lowered(spec))] == ["a", "y"]


def test_plates_formulas_and_legend_are_drawn():
    graph = plate_graph(lowered())
    assert {"g (3) × term (2)", "rows (6)", "~ HalfNormal(spread)", "deterministic"} <= set(texts(graph))
    parsed = pygraphviz.AGraph(graph.source)
    assert sorted(len(plate.nodes()) for plate in parsed.subgraphs()) == [1, 4]


def test_hostile_names_stay_text():
    name = r'<IMG SRC="x"/>\N \l &'
    spec = f"""
    data: {{rows: {{values: {{y: [1]}}}}}}
    priors:
      '`{name}`': Normal(0, 1)
    likelihoods:
      y: Normal(`{name}`, 1)
    """
    assert name in texts(plate_graph(lowered(spec)))


@pytest.mark.parametrize(("format", "start"), [("png", b"\x89PNG"), ("pdf", b"%PDF"), ("dot", b"digraph")])
def test_no_system_graphviz_is_needed(monkeypatch, capfd, format, start):
    monkeypatch.setenv("PATH", "")
    assert plate_graph(lowered()).pipe(format).startswith(start)
    assert capfd.readouterr().err == ""


def test_many_columns_merge_and_too_many_nodes_are_refused():
    assert plate_graph(scalars(30)).node_count == 32
    with pytest.raises(SpecError, match="at most 500"):
        plate_graph(scalars(500)).picture("png")
