"""Without a card, tensors on the CPU are made as strict as CUDA's, so that the same mistakes fail."""

import pytest


@pytest.fixture(autouse=True)
def strict_tensors(request, monkeypatch):
    if "torch-cpu" not in request.node.name:
        yield
        return
    torch = pytest.importorskip("torch")
    to_numpy = torch.Tensor.numpy

    def cpu(tensor):
        fetched = tensor.clone()
        fetched.is_fetched = True
        return fetched

    def numpy(tensor, **options):
        """NumPy also calls this whenever a tensor and an array meet in arithmetic."""
        if not getattr(tensor, "is_fetched", False):
            raise TypeError("can't convert a card's tensor to numpy")
        return to_numpy(tensor, **options)

    for name, method in {"cpu": cpu, "numpy": numpy}.items():
        monkeypatch.setattr(torch.Tensor, name, method)
    torch.set_default_device("meta")  # a tensor that is made without naming its device mixes with no other
    yield
    torch.set_default_device(None)
