"""Tracking a training run."""

import random
import threading

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from support.capture import noise
from support.hugging_face import tiny
from torch import nn

import manicap as mc
from manicap.capture.placement import seeded
from manicap.study import saving

X, Y = noise(24, 6), torch.arange(24) % 3
QUICK = {"measures": "total_dimension", "control": False, "n_jobs": 1}


def network():
    with seeded(0):
        return nn.Sequential(nn.Linear(6, 9), nn.BatchNorm1d(9), nn.Dropout(), nn.Linear(9, 3))


def tracking(model, inputs=X, **options):
    return mc.Tracker(model, inputs, Y, **{"layers": "1", "report": False} | QUICK | options)


def train(model, epochs, record):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.5)
    for epoch in epochs:
        with seeded(epoch):
            jitter = random.random() + np.random.rand()  # noqa: NPY002
            optimizer.zero_grad()
            loss = nn.functional.cross_entropy(model(X + jitter), Y)
            record(epoch=epoch)  # even between the forward and the backward pass
            loss.backward()
            optimizer.step()
            model(X + random.random() + np.random.rand() + torch.rand(1))  # noqa: NPY002


class Augmented:
    def __len__(self):
        return len(X)

    def __getitem__(self, row):
        return X[row] + random.random() + np.random.rand() + torch.rand(1)  # noqa: NPY002


def test_training_goes_exactly_as_it_would_untracked():
    tracked, plain = network(), network()
    train(tracked, range(3), tracking(tracked, Augmented()).record)
    train(plain, range(3), lambda epoch: None)
    torch.testing.assert_close(tracked.state_dict(), plain.state_dict(), rtol=0, atol=0)


def test_each_record_is_what_extract_and_analyze_give(tmp_path):
    model, expected = network(), []
    tracker = tracking(model, iter(X), out=tmp_path, report=True)

    def record(epoch):
        tracker.record(epoch=epoch, model="mlp")
        cells = mc.extract(model, X, Y, layers="1").with_keys(epoch=epoch, model="mlp")
        expected.append(mc.analyze(cells, **QUICK))

    train(model, range(2), record)
    assert (
        mc.Results.load(tmp_path).to_csv() == tracker.results.to_csv() == mc.Results.concat(expected).to_csv()
    )
    assert (tmp_path / "report.html").is_file()
    assert not (tmp_path / "earlier").exists()


def test_a_killed_run_that_resumes_from_a_checkpoint_gives_what_a_whole_one_does(tmp_path, monkeypatch):
    whole = tracking(model := network())
    train(model, range(4), whole.record)

    killed = tracking(model := network(), out=tmp_path)
    train(model, range(1), killed.record)
    checkpoint = {name: value.clone() for name, value in model.state_dict().items()}
    train(model, range(1, 3), killed.record)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(saving.Path, "replace", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
        killed.record(epoch=3)

    (model := network()).load_state_dict(checkpoint)
    resumed = tracking(model, out=tmp_path)
    assert list(resumed.results.to_pandas()["epoch"]) == [0, 1, 2]
    train(model, range(1, 4), resumed.record)
    pd.testing.assert_frame_equal(resumed.results.to_pandas(), whole.results.to_pandas())
    assert list(mc.Results.load(tmp_path / "earlier" / "1").to_pandas()["epoch"]) == [0, 1, 2]


def test_runs_that_share_a_folder_take_turns(tmp_path, monkeypatch):
    cells = mc.extract(network(), X, Y, layers="1")
    monkeypatch.setattr("manicap.experiments.tracker.extract", lambda *_, **__: cells)
    trackers = [mc.Tracker(network(), X, Y, out=tmp_path, report=False, **QUICK) for _ in range(4)]
    threads = [threading.Thread(target=t.record, kwargs={"seed": seed}) for seed, t in enumerate(trackers)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sorted(trackers[0].results.to_pandas()["seed"]) == [0, 1, 2, 3]


def test_only_the_first_process_records(tmp_path, monkeypatch):
    monkeypatch.setattr(torch.distributed, "is_initialized", lambda: True)
    for rank in (1, 0):
        monkeypatch.setattr(torch.distributed, "get_rank", lambda rank=rank: rank)
        tracking(network(), out=tmp_path).record(rank=rank)
    assert list(mc.Results.load(tmp_path).to_pandas()["rank"]) == [0]


def test_mistakes_are_refused_before_anything_is_lost(tmp_path):
    (tracker := tracking(network(), out=tmp_path)).record(epoch=0)
    with pytest.raises(mc.InputError, match="not tracked with these options"):
        tracking(network(), out=tmp_path, n_points=4)
    with pytest.raises(mc.InputError, match="no option 'layer'"):
        tracking(network(), layer="1")
    with pytest.raises(mc.InputError, match="needs a key"):
        tracker.record()
    with pytest.raises(mc.InputError, match="already have the key 'layer'"):
        tracker.record(layer=1)
    assert len(tracker.results.to_pandas()) == 1


def test_a_record_does_not_draw_the_weights_of_a_lazy_model():
    tracker = tracking(model := nn.Sequential(nn.LazyLinear(9), nn.Tanh()))
    with pytest.raises(mc.InputError, match="Call the model on one batch first"):
        tracker.record(epoch=0)
    assert model[0].has_uninitialized_params()
    model(X)
    tracker.record(epoch=0)
    assert len(tracker.results.to_pandas()) == 1


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")  # Lightning's advice
def test_lightning():
    import lightning

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.body = network()

        def forward(self, x):
            return self.body(x)

        def training_step(self, batch):
            return nn.functional.cross_entropy(self(batch[0]), batch[1])

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=0.5)

    model = Module()
    by_epoch, by_step = tracking(model, layers="body.1"), tracking(model, layers="body.1")
    callbacks = [by_epoch.lightning_callback(seed=1), by_step.lightning_callback(every_steps=2)]
    quiet = dict.fromkeys(["logger", "enable_checkpointing", "enable_progress_bar"], False)
    trainer = lightning.Trainer(
        max_epochs=2, accumulate_grad_batches=2, accelerator="cpu", callbacks=callbacks, **quiet
    )
    trainer.fit(model, torch.utils.data.DataLoader(list(zip(X, Y, strict=True)), 6))
    epochs, steps = by_epoch.results.to_pandas(), by_step.results.to_pandas()
    assert (list(epochs["epoch"]), list(steps["training_step"])) == ([0, 1, 2], [0, 2, 4])
    assert list(epochs["participation_ratio"]) == list(steps["participation_ratio"])
    assert epochs["participation_ratio"].nunique() == 3


def test_the_trainer_of_hugging_face(tmp_path):
    model = tiny("resnet", num_labels=3)
    data = [{"pixel_values": image, "labels": y} for image, y in zip(noise(24, 3, 32, 32), Y, strict=True)]
    tracker = mc.Tracker(model, data, reduce="mean", **QUICK)
    options = {"num_train_epochs": 2, "save_strategy": "no", "use_cpu": True, "disable_tqdm": True}
    arguments = transformers.TrainingArguments(tmp_path, **options)
    with seeded(0):  # the Trainer seeds every generator for good
        transformers.Trainer(
            model, arguments, train_dataset=data, callbacks=[tracker.trainer_callback()]
        ).train()
    last = tracker.results.to_pandas().query("layer == 'resnet.encoder.stages.1'")
    assert list(last["epoch"]) == [0, 1, 2]
    assert last["participation_ratio"].nunique() == 3
