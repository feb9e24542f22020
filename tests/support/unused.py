"""Models that run on the CPU, by mistake and on purpose. The line to blame ends with `# here`."""

from tests.support.nan import Case

# `busy` lasts until gpudoc has had its look at the cell.
SET_UP = """
import time, torch, torch.nn as nn
from jupyter_gpudoc.interfaces.notebook.session import current
from jupyter_gpudoc.model.events.pace import TimeSpent
torch.set_num_threads(1)
def busy():
    before = current.tracer.state.latest(TimeSpent)
    return iter(lambda: current.tracer.state.latest(TimeSpent) is before, False)
def wide():
    return nn.Sequential(nn.Linear(512, 1024), nn.ReLU(), nn.Linear(1024, 512))
def train(net):
    for _ in busy():
        net(torch.ones(256, 512, device=net[0].weight.device)).sum().backward()
"""
MISTAKES = {
    "never moved": Case(
        """
never = wide()  # here
train(never)
""",
        "trains on the CPU",
        '`.to("cuda")`',
        ("wide()", 'wide().to("cuda")'),
    ),
    "a setting left from debugging": Case(
        """
class Config:
    device = torch.device("cpu")  # here
tuned = wide().to(Config.device)
train(tuned)
""",
        "trains on the CPU",
        '`"cuda"`',
        ('"cpu"', '"cuda"'),
    ),
    "a table of settings": Case(
        """
config = {"rate": 0.1, "device": "cpu"}  # here
configured = wide()
configured.to(config["device"])
train(configured)
""",
        "`configured` trains on the CPU",
        '`"cuda"`',
        ('"cpu"', '"cuda"'),
    ),
    "a flag round the move": Case(
        """
use_cuda = False  # here
flagged = wide()
if use_cuda:
    flagged = flagged.cuda()
train(flagged)
""",
        "`flagged` trains on the CPU",
        "`use_cuda` to `True`",
        ("False", "True"),
    ),
    "a flag in the choice of device": Case(
        """
class Settings:
    gpu: bool = False  # here
chosen = "cuda" if Settings.gpu and torch.cuda.is_available() else "cpu"
switched = wide().to(chosen)
train(switched)
""",
        "`switched` trains on the CPU",
        "`gpu` to `True`",
        ("False", "True"),
    ),
    "a move that does not run": Case(
        """
skipped = wide()  # here
if torch.cuda.device_count() > 99:
    skipped.to("cuda")
train(skipped)
""",
        "`skipped` trains on the CPU",
        '`.to("cuda")`',
        ("wide()", 'wide().to("cuda")'),
    ),
    "moved off for saving": Case(
        """
def save(model):
    torch.save(model.cpu().state_dict(), "weights.pt")  # here
saved = wide().to("cuda" if torch.cuda.is_available() else "cpu")
save(saved)
train(saved)
""",
        "`saved` trains on the CPU",
        "back",
        ("model.cpu()", "model"),
    ),
    "a constructor's default": Case(
        """
class Learner:
    def __init__(self, model, device="cpu"):
        self.device = device
        self.model = model.to(self.device)
learner = Learner(wide())  # here
train(learner.model)
""",
        "`learner.model` trains on the CPU",
        '`device="cuda"` to `Learner`',
        ("(wide())", '(wide(), device="cuda")'),
    ),
    "transformers, for inference": Case(
        """
from transformers import BertConfig, BertModel
shape = BertConfig(vocab_size=99, hidden_size=192, intermediate_size=384, num_hidden_layers=2)
encoder = BertModel(shape)  # here
with torch.no_grad():
    for _ in busy():
        encoder(torch.ones(8, 64, dtype=torch.long, device=encoder.device))
""",
        "`encoder` runs on the CPU",
        '`.to("cuda")`',
        ("(shape)", '(shape).to("cuda")'),
    ),
    "Lightning": Case(
        """
import lightning as L
class Wide(L.LightningModule):
    def __init__(self):
        super().__init__()
        self.net = wide()
    def training_step(self, x):
        return self.net(x).mean()
    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 1e-4)
trainer = L.Trainer(max_epochs=1, accelerator="cpu", barebones=True)  # here
trainer.fit(Wide(), (torch.ones(1024, 512) for _ in busy()))
""",
        "trains on the CPU",
        '`"gpu"`',
        ('"cpu"', '"gpu"'),
    ),
}
MEANT = {
    "a small model": "small = nn.Sequential(nn.Linear(512, 8)); train(small)",
    "the CPU asked for on the spot": """
def fit(model, device):
    train(model.to(device))
baseline = wide()
fit(baseline, "cpu")
""",
    "inference on a CPU that was named": """
where = torch.device("cpu")
served = wide().to(where)
with torch.no_grad():
    for _ in busy():
        served(torch.ones(512))
""",
    "a comparison of devices": """
timed = wide()
for device in ["cpu"]:
    train(timed.to(device))
""",
}

# Makes the running cell count as a long one, with made-up samples of one line.
LONG_RUN = """
from jupyter_gpudoc.model.events.pace import GpuUse, LineTime
from jupyter_gpudoc.sources.trace.watchers.pace import PaceWatcher
from jupyter_gpudoc.sources.trace.watchers.unused import UnusedWatcher
def long_run(site, activity, **measured):
    tracer = current.tracer
    tracer.watcher(PaceWatcher).end_run()  # On a slow machine, its summary would follow this one.
    tracer.emit(TimeSpent(run=tracer.state.seq, site=tracer.statement, seconds=9, elapsed=9,
        lines=(LineTime(site, activity, 9),), activities={activity: 9}, **measured))
    tracer.watcher(UnusedWatcher)._began -= 9
"""
