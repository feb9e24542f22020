"""Without `watch`. A tensor on torch's "meta" device is like one in a dead context: it has a shape
and no values. The stand-in driver fails when told to, and prints what torch's kernels print."""

import pytest

from tests.support.kernel import needs
from tests.support.launches import fault_after, sources

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("narrowing"), needs("torch")]

_THREAD = "block: [0,0,0], thread: [3,0,0] Assertion"
LABEL = f"Loss.cu:250: nll_loss_forward: {_THREAD} `t >= 0 && t < n_classes` failed."
TABLE = f"Indexing.cu:1308: indexSelect: {_THREAD} `srcIndex < srcSelectDimSize` failed."
INDEX = f"IndexKernel.cu:93: operator(): {_THREAD} `-sizes[i] <= index && index < sizes[i]` failed."
BCE = f"Loss.cu:94: operator(): {_THREAD} `input_val >= zero && input_val <= one` failed."
TORCH = "import torch, torch.nn as nn, torch.nn.functional as F\ngpu = torch.device('meta')\n"

TAGGER = """
class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.places = nn.Embedding(900, 8), nn.Embedding(64, 8)
        self.out, self.loss = nn.Linear(8, 5), nn.CrossEntropyLoss()
    def forward(self, ids, tags):
        steps = torch.arange(ids.size(1), device=ids.device)
        h = self.words(ids)
        h = h + self.places(steps)
        return self.loss(self.out(h).flatten(0, 1), tags.flatten())
def unused(scores, tags):
    return F.cross_entropy(scores, tags)
def epoch(printed):
    for ids, tags in data:
        loss = net(ids.to(gpu), tags.to(gpu))
    fail(printed)
net = Tagger().to(gpu)
"""
LOSS_LINE = "return self.loss(self.out(h).flatten(0, 1), tags.flatten())"


def tagger(kernel, printed, length=20, word=899, tags=(0, 4)):
    batch = f"torch.full((2, {length}), {word}), torch.tensor({tags}).repeat(1, {length})"
    return fault_after(kernel, TORCH + TAGGER, f"data = [({batch})]", f"epoch({printed!r})")


def test_a_long_sequence_blames_the_table_of_positions(kernel):
    finding = tagger(kernel, TABLE, length=70)
    assert sources(finding) == ["h = h + self.places(steps)"]
    assert (finding["confidence"], "Cut inputs to 64" in finding["fix"]) == ("likely", True)


def test_an_id_in_the_data_blames_the_table_of_words(kernel):
    finding = tagger(kernel, TABLE, word=2000)
    assert sources(finding) == ["h = self.words(ids)"]
    assert finding["title"] == "Index 2000 is out of range for `net.words`, which has 900 rows"


@pytest.mark.parametrize("kept", [True, False])
def test_only_a_short_batch_that_is_still_on_the_gpu_clears_the_positions(kernel, kept):
    data = "data = iter([(torch.full((2, 20), 2000), torch.zeros(2, 20, dtype=torch.long))])"
    batch = f"batch = torch.zeros(2, 20, dtype=torch.long, device={'gpu' if kept else None})"
    finding = fault_after(kernel, TORCH + TAGGER, f"{data}\n{batch}", f"epoch({TABLE!r})")
    if kept:
        assert finding["title"] == "An index is out of range for `net.words`, which has 900 rows"
        assert "value was only on the GPU" in finding["explanation"]
    else:
        assert (sources(finding), len(sources(finding, "related"))) == ([], 2)


def test_a_label_blames_the_loss_that_ran(kernel):
    finding = tagger(kernel, LABEL, tags=(1, 5))
    assert (sources(finding), finding["title"]) == (
        [LOSS_LINE],
        "Label 5 is out of range for 5 classes",
    )
    assert " - 1`" in finding["fix"]


@pytest.mark.parametrize(
    ("made", "corrected"),
    [
        ("y = torch.arange(1, 6)", "y = torch.arange(1, 6) - 1"),
        ("y = torch.arange(5) % 5 + 1", "y = (torch.arange(5) % 5 + 1) - 1"),
        ("y = torch.arange(5)\ny += 1", None),
        ("y = torch.ones(5).long()\ny[1:] = 5", None),
        ("y = torch.arange(2, 7).clamp(max=5)", None),
        ("y = torch.tensor([1, 5, 5, 5, -100])", None),
        ("y, z = torch.arange(1, 6), None", None),
    ],
)
def test_labels_from_1_get_a_corrected_line_if_one_line_made_them(kernel, made, corrected):
    loss = f"F.cross_entropy(net(torch.ones(5, 2, device=gpu)), y.to(gpu))\nfail({LABEL!r})"
    finding = fault_after(kernel, f"{TORCH}net = nn.Linear(2, 5).to(gpu)", made, loss)
    assert finding["title"] == "Label 5 is out of range for 5 classes"
    lines = [each["replacement"] for each in finding["locations"] if "replacement" in each]
    assert lines == [corrected] * bool(corrected)


def test_an_assertion_that_no_line_fits_blames_none(kernel):
    assert sources(tagger(kernel, BCE)) == []


def test_sampling_from_nan_in_an_earlier_cells_function_is_one_finding(kernel):
    printed = f"TensorCompare.cu:112: {_THREAD} `probability tensor contains either `inf`` failed."
    sample = "def sample(odds):\n    return torch.multinomial(odds, 1)"
    run = f"sample(torch.ones(3, device=gpu))\nfail({printed!r})"
    finding = fault_after(kernel, TORCH + sample, run)
    assert finding["code"] == "non-finite"
    assert sources(finding, "symptom") == ["return torch.multinomial(odds, 1)"]


RECOMMENDER = """
by_user, by_item = nn.Embedding(50, 4).to(gpu), nn.Embedding(700, 4).to(gpu)
on_cpu = nn.Embedding(3, 4)
def score(u, i):
    a = by_user(u.to(gpu))
    b = by_item(i.to(gpu))
    return a * b, on_cpu(u * 0)
"""


def test_values_on_the_cpu_tell_two_tables_apart(kernel):
    data = "users, items = torch.tensor([0, 49]), torch.tensor([60, 812])"
    finding = fault_after(
        kernel, TORCH + RECOMMENDER + data, f"score(users, items)\nfail({TABLE!r})"
    )
    assert sources(finding) == ["b = by_item(i.to(gpu))"]
    assert "Index 812" in finding["title"]


BATCHES = """
users, items = torch.arange(8), torch.tensor([60, 812, 1, 2, 3, 4, 5, 6])
pairs = torch.utils.data.TensorDataset(users, items)
loader = torch.utils.data.DataLoader(pairs, batch_size=2)
rows = [{"user": u, "item": i} for u, i in loader]
"""


@pytest.mark.parametrize(
    "loop",
    [
        "for u, i in loader:\n    score(u, i)",
        "for step, batch in enumerate(loader):\n    u, i = batch\n    score(u, i=i)",
        "for row in rows:\n    row = {k: v.to('cpu') for k, v in row.items()}\n"
        "    score(row['user'], row['item'])",
        "[score(u, i) for u, i in zip(users.split(2), items.split(2))]",
        "for at in range(0, 8, 2):\n    u, i = users[at : at + 2], items[at : at + 2]\n"
        "    score(u, i)",
    ],
)
def test_the_bad_value_was_in_an_earlier_batch(kernel, loop):
    finding = fault_after(kernel, TORCH + RECOMMENDER + BATCHES, f"{loop}\nfail({TABLE!r})")
    assert (sources(finding), finding["title"][:9]) == (["b = by_item(i.to(gpu))"], "Index 812")


@pytest.mark.parametrize(
    "loop",
    [
        "for i in map(abs, items.split(2)):\n    score(i * 0, i)",
        "for u, i in loader:\n    i = u.clone()\n    i += 900\n    score(u * 1, i)",
    ],
    ids=["a sound last batch", "a change in place"],
)
def test_what_does_not_clear_a_table(kernel, loop):
    finding = fault_after(kernel, TORCH + RECOMMENDER + BATCHES, f"{loop}\nfail({TABLE!r})")
    assert sources(finding, "related") == ["a = by_user(u.to(gpu))", "b = by_item(i.to(gpu))"]


def test_a_method_that_nothing_calls_and_a_loss_on_the_cpu_cannot_be_it(kernel):
    work = """
class Net(nn.Module):
    def forward(self, scores, tags):
        return self.loss(scores, tags)
    def loss(self, scores, tags):
        return F.nll_loss(scores, tags)
    def perplexity(self, scores, tags):
        return F.cross_entropy(scores, tags).exp()
net, scores, tags = Net(), torch.ones(1, 3), torch.tensor([1])
"""
    run = "baseline = F.cross_entropy(scores, tags)\nnet(scores.to(gpu), tags.to(gpu))"
    finding = fault_after(kernel, TORCH + work, f"{run}\nfail({LABEL!r})")
    assert sources(finding) == ["return F.nll_loss(scores, tags)"]


@pytest.mark.parametrize(
    "line",
    [
        "return [table(ids) for table in self.tables.values()]",
        "return self.tables[name](ids)",
    ],
)
def test_tables_that_are_taken_in_turn_and_a_bag_that_asserts_in_other_words(kernel, line):
    work = f"""
class Ranker(nn.Module):
    def forward(self, ids, name):
        bag = self.tags(ids)
        {line}
ranker = Ranker()
ranker.tags = nn.EmbeddingBag(30, 8).to(gpu)
ranker.tables = nn.ModuleDict(dict(a=nn.Embedding(5, 8), b=nn.Embedding(9, 8))).to(gpu)
"""
    run = f"if False:\n    ranker(None, 'a')\nfail({TABLE!r})"
    assert sources(fault_after(kernel, TORCH + work, run)) == [line]


def test_an_array_of_numpys(kernel):
    data = "import numpy\nusers, items = numpy.array([0, 49]), numpy.array([60, 812])"
    run = f"score(torch.from_numpy(users), torch.tensor(items))\nfail({TABLE!r})"
    assert "Index 812" in fault_after(kernel, TORCH + RECOMMENDER + data, run)["title"]


def test_a_statement_that_runs_nothing_is_no_suspect(kernel):
    finding = fault_after(kernel, "scores = []\ndef work():\n    pass\nwork()\nfail()")
    assert sources(finding, "related")[-2:] == ["work()", "fail()"]
    assert not {"scores = []", "def work():"} & set(sources(finding, "related"))


def test_without_them_both_are_listed(kernel):
    run = f"score(torch.tensor([0, 49]), torch.tensor([60, 812]))\nfail({TABLE!r})"
    finding = fault_after(kernel, TORCH + RECOMMENDER, run)
    assert sources(finding) == []
    assert sources(finding, "related") == ["a = by_user(u.to(gpu))", "b = by_item(i.to(gpu))"]


def test_only_a_tensor_that_indexes_a_tensor_on_the_gpu_counts(kernel):
    work = """
bank, names, local = torch.empty(9, 4, device=gpu), {"a": 1}, torch.ones(9)
def read(slots, key):
    for row in range(3):
        first = bank[row], bank[row + 1], bank[:, 1:], bank[len(names)], names[key], local[[1]]
    return bank[slots]
"""
    run = f"read(torch.empty(2, dtype=torch.long, device=gpu), 'a')\nfail({INDEX!r})"
    finding = fault_after(kernel, TORCH + work, run)
    assert (sources(finding), "size 9" in finding["title"]) == (["return bank[slots]"], True)


@needs("transformers")
def test_a_table_inside_a_librarys_model(kernel):
    work = """
import transformers
shape = transformers.BertConfig(vocab_size=300, hidden_size=12, num_hidden_layers=1)
bert = transformers.BertForMaskedLM(shape).to(gpu)
MASK_ID = 300
batch = torch.empty(2, 12, dtype=torch.long, device=gpu)
"""
    work += "bert.bert.embeddings.register_forward_pre_hook(lambda *given: fail(PRINTED))"
    work += f"\nPRINTED = {TABLE!r}"
    run = "bert(batch, torch.empty(2, 1, 12, 12, device=gpu))"
    finding = fault_after(kernel, TORCH + work, run)
    assert sources(finding) == [run]
    assert "`bert.bert.embeddings.word_embeddings`, which has 300 rows" in finding["title"]
    assert "`bert.resize_token_embeddings(301)`" in finding["fix"]
