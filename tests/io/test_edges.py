import numpy as np
import pytest

import rarefy as rf

DENSE = [[0, 1.5, 0], [0, 0, 0], [-3, 0, 0]]


@pytest.mark.parametrize(
    "content",
    [
        "0 1 1.5\n2 0 -3",
        "0,1,1.5\r\n2,0,-3\r\n",
        "0, 1, 1.5\n\n2, 0, -3 # last\n",
        "0\t\t1\t1.5\n2\t0 -3\t\n",
        "0|1|1.5\n2|0|-3\n",
        "0;1;1.5\n2;0;-3\n",
        "sep=;\nvon;nach;Länge\n0;1;1,5\n2;0;-3\n",
        "\ufeffsource,target,weight\n0,1,1.5\n2,0,-3\n",
        "% sym\n# FromNodeId\tToNodeId\n0.0 1e0 1.5\n2 0 -3\n",
        "from node\tto node\tflow\n0\t1\t1.5\n2\t0\t-3\n",
        "Roads of 2024,,\n,,\nu,v,w,\n0,1,1.5,\n,,,\n2,0,-3,\n",
        '"","i","j","x"\n"1",0,1,1.5\n"2",2,0,-3\n',
        ",0,1,2\n0,0,1,1.5\n1,2,0,-3\n",
        "weight,target,source\n1.5,1,0\n-3,0,2\n",
        "weight;target;source\n1,5;1;0\n-3;0;2\n",
        "0,1,2\n0.0,1.0,1.5\n2.0,0.0,-3.0\n",
        "0;1;2\n0,0;1,0;1,5\n2,0;0,0;-3,0\n",
        'Source,Target,Type,Weight,Label\n0,1,Directed,1.5,\n2,0,Directed,-3,"a, b"\n',
        "0 1 1\n2 0 -3\n0 1 0.5\n",
    ],
)
def test_a_list_as_people_save_it(read_text, content):
    assert read_text(content, "a.csv").to_numpy().tolist() == DENSE


def test_an_edge_may_look_like_the_numbers_of_columns(read_text):
    assert read_text("0,1,2\n1,0,3.0\n", "a.csv").to_numpy().tolist() == [[0, 2], [3, 0]]


def test_ids_stand_and_the_shape_is_square(read_text):
    tensor = read_text("# Nodes: 2\n1\t3\n", "snap.txt", type="edges")
    assert (tensor.shape, tensor.dtype, tensor.format) == ((4, 4), float, rf.Format("csr"))
    np.testing.assert_equal(tensor.to_coords(), ([[1], [3]], [1]))
    huge = read_text(f"{2**60 + 1} 0\n", "a.edges")
    assert (huge.shape[1], huge.to_coords()[0].tolist()) == (2**60 + 2, [[2**60 + 1], [0]])


def test_key_picks_the_column_of_values(read_text):
    assert read_text("0 1 5 7\n", "a.edges", key="3").values.tolist() == [7]
    assert read_text("a,b,cost,time\n0,1,5,7\n", "a.csv", key="cost").values.tolist() == [5]


def test_columns_that_describe_an_edge_are_not_its_value(read_text):
    assert read_text("id,source,target,type\n7,0,1,friend\n", "a.csv").values.tolist() == [1]


def test_what_networkx_writes(tmp_path):
    nx = pytest.importorskip("networkx")
    graph = nx.from_numpy_array(np.array(DENSE), create_using=nx.DiGraph)
    for write in (nx.write_edgelist, nx.write_weighted_edgelist):
        for delimiter in " ,\t":
            write(graph, path := tmp_path / "a.edges.gz", delimiter=delimiter)
            assert rf.read(path).to_numpy().tolist() == DENSE
    for data in (True, False):
        nx.write_edgelist(nx.path_graph(3), path, data=data)
        assert np.array_equal(rf.read(path).to_numpy(), np.eye(3, k=1))


@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize("style", [{}, {"sep": "\t"}, {"sep": ";", "decimal": ","}, {"quoting": 1}])
def test_what_pandas_writes(tmp_path, index, style):
    frame = pytest.importorskip("pandas").DataFrame({"u": [0, 2], "v": [1, 0], "w": [1.5, -3]})
    frame.to_csv(tmp_path / "a.csv", index=index, **style)
    assert rf.read(tmp_path / "a.csv").to_numpy().tolist() == DENSE


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("# nothing\n", "line 1: the file has no edges"),
        ("a,b\nann,bob\nbob,cy\n", "line 2: expected two ids.*'ann,bob'"),
        ("a,b\nann,bob\n0,1\n", "line 2: expected two ids"),
        ("0,x\n1,2\n", "line 1: expected two ids"),
        (",4,2\n1,2,3\n", "line 1: expected two ids"),
        ("0,1\n#N/A,2\n", "line 2: #N/A is a spreadsheet's error"),
        ("0,1\n-1,2\n", "line 2: the index '-1' is outside"),
        ("0,1\n1.5,2\n", "line 2: the index '1.5' is not a whole number"),
        ("0,1,2\n1,2\n", "line 2: expected 2 indices and a value"),
        ("0,1,2\n1,,2,3\n", "line 2: expected 3 columns"),
        ("0,1,2\n1 000,2\n", "line 2: expected 3 columns"),
        ("u,v,w\n0,1,\n", "line 2: expected 2 indices and a value"),
        ("0\t1\t1,500\n", "line 1: '1,500' is not a number"),
        ("0;1;1.500\n1;2;2,5\n", "the numbers have both commas and points"),
        ("0,1,0,0\n1,0,0,1\n", 'line 1: .*either a dense table or edges.*key="2"'),
        ("from to\n1 0 1\n", "line 2: .*either the first one numbers the rows or the last"),
        ("0 1 {'weight': print(1)}\n", "line 1: "),
        ("0,1\n".encode("utf-16"), ".*save the file as UTF-8"),
    ],
)
def test_a_malformed_or_ambiguous_list(read_text, content, message):
    with pytest.raises(rf.RarefyError, match=f"a.csv: {message}"):
        read_text(content, "a.csv")
