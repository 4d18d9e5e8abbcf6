"""The one loader of models: a ready one, a trained one or a student, in int8 or in PyTorch.

This package's code runs them, never the code that came with them. PyTorch is imported only when it
is needed, so that the int8 engine starts without it.
"""

import json
import logging
import os
import re
import shutil
from contextlib import suppress
from copy import deepcopy
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from modeling_polar.conventions import PolarError, located

from .. import ready
from ..runtime.fingerprint import fingerprint
from .converted_models import NotConvertibleError, cached_conversion, weight_levels
from .graph_scorer import GraphScorer, StoredConfig, encoder_widths

if TYPE_CHECKING:
    from modeling_polar import PolarModel

logger = logging.getLogger(__name__)

PRECISIONS = "auto", "int8", "bf16", "fp32"
# A narrower encoder is quick anyway, and its sums are too short to even out the rounding.
LEAST_WIDTH = 256
GPU_DRIVERS = "/dev/nvidiactl", "/dev/kfd", "/dev/dxg"


class LazyModel:
    """A model whose config is read at once, and whose weights are `loaded` on first use.

    `source` is a folder, a Hub id, a model in memory, which is copied, `"small"`, or None for the
    ready model. With `single_label`, even a multi-label model gives each text exactly one label.
    """

    def __init__(
        self, source: Any, precision: str = "auto", device: str = "auto", single_label: bool = False
    ) -> None:
        self.source, self.precision, self.device = source, precision, device
        self.single_label, self.packaged = single_label, ready.folder_of(source)
        self.path = self.packaged or source
        self.is_saved, on_cpu = isinstance(self.path, str | os.PathLike), _is_cpu(device)
        if precision not in PRECISIONS:
            choices = ", ".join(PRECISIONS)
            raise PolarError(f"There is no precision {precision}.\nChoose from: {choices}")
        if precision == "int8" and not (self.is_saved and (on_cpu or device == "auto")):
            raise PolarError(
                "int8 runs a saved model on the CPU.\n"
                "Give the model's folder and the device cpu, or choose the precision auto."
            )
        # `identity` changes whenever the model does, and takes no reading of its weights.
        self.fields, self.identity = _stored(self.path) if self.is_saved else ({}, "")
        pays = precision == "auto" and on_cpu and self.fields and _int8_pays(self.fields)
        self._in_int8 = bool(pays or (precision == "int8" and self.fields))

    @cached_property
    def config(self) -> Any:
        is_polar = self.fields.get("model_type") == "polar"
        return StoredConfig(self.fields) if is_polar else self.loaded.config

    @property
    def name(self) -> str:
        if self.packaged:
            kind = "small" if self.packaged == ready.SMALL else "ready"
            return f"polar-lda's {kind} model, version {ready.VERSION}"
        return f"the model {Path(self.source).resolve().name}"

    @cached_property
    def loaded(self) -> Any:
        """A `Scorer` with `predict`."""
        if self.packaged:
            ready.announce()
        model = (self._in_int8 and self._converted()) or self._on_device()
        model.config.single_label |= self.single_label
        return model

    def _converted(self) -> GraphScorer | None:
        def write(folder: Path) -> None:
            from .conversion import convert

            convert(self._in_torch, folder, weight_levels())

        if self.packaged == ready.SMALL:
            return GraphScorer(ready.SMALL, ready.SMALL_GRAPH)
        try:
            return GraphScorer(cached_conversion(self.identity, write))
        except (NotConvertibleError, OSError) as error:
            if self.precision == "int8":
                raise PolarError(f"{error}\nChoose the precision auto, fp32 or bf16.") from None
            logger.info(f"The model runs in PyTorch, which is slower than in int8. {error}")
            return None

    def _on_device(self) -> Any:
        from ..runtime.device import chosen_device, native_precision
        from .mixed_precision import in_bf16

        model, device = self._in_torch(), chosen_device(self.device)
        if (native_precision(device) if self.precision == "auto" else self.precision) == "bf16":
            for encoder in model.encoder_modules():
                in_bf16(encoder, device)
        return model.to(device)

    def _in_torch(self) -> Any:
        """A new copy, in fp32."""
        if hasattr(self.source, "window_logits"):
            return deepcopy(self.source).eval()
        if not self.is_saved:
            kind = type(self.source).__name__
            raise PolarError(
                f"The model is a {kind}.\nGive a PolarModel, its folder or its Hub id."
            )
        if not self.packaged:
            return self._from_files()
        from modeling_polar.hub import CARD, NOTICE

        from ..data.licences import notice
        from ..ready.unpacking import unpacked

        if base := self.fields.get("base"):
            ready.announce_download(base)
        model = unpacked(ready.SMALL) if self.packaged == ready.SMALL else self._from_files()
        card = ready.card_file(self.packaged).read_text("utf-8")
        model.documents = {CARD: card, NOTICE: f"{notice(model.config.trained_on)}\n"}
        return model

    def _from_files(self) -> Any:
        from modeling_polar import PolarModel
        from modeling_polar.encoders import loading

        from ..saving.student import Student, is_student

        loader = Student if is_student(self.fields) else PolarModel
        if (
            Path(self.path).is_dir()
            and loader is PolarModel
            and self.fields.get("model_type") != "polar"
        ):
            raise PolarError(
                f"{self.path} is not a finished polar-lda model.\n"
                "Give the folder that polar train wrote with --out, or its id on the Hub."
            )
        try:
            with loading(self.path, "model"):
                name, hub = located(self.path)
                return loader.from_pretrained(name, dtype="float32", **hub)
        except RuntimeError as error:  # as transformers and torch raise for a tensor's shape
            if not re.search(r"mismatch|size of tensor", str(error)):
                raise
            raise PolarError(
                f"The weights of {self.path} do not match its config: they have other shapes, as "
                "another model's would.\nCopy or download the model again."
            ) from None


def load_model(
    model: Any, precision: str = "fp32", device: str = "cpu", single_label: bool = False
) -> Any:
    """A folder, a Hub id or `ID@REVISION`, ready to `predict`. The arguments are `polar predict`'s.

    In fp32 and bf16 it is a `PolarModel`. The precision `auto` is the fastest, and on a CPU that is
    mostly int8, which can only label.
    """
    return LazyModel(model, precision, device, single_label).loaded


def load_ready_model(
    name: Literal["ready", "small"] = "ready", precision: str = "fp32", device: str = "cpu"
) -> Any:
    """`load_model` for a model that comes with the package. Both are for non-commercial use."""
    if name not in ("ready", "small"):
        raise PolarError(f"There is no ready model {name!r}.\nChoose from: ready, small")
    return load_model(ready.SMALL if name == "small" else None, precision, device)


def trainable(model: Any) -> "PolarModel":
    if not hasattr(model, "heads"):
        raise PolarError(
            "This is a stock student, which has no heads or thresholds to train or calibrate.\n"
            "Do that to its teacher and distill again, or use polar predict --threshold."
        )
    return model


def _stored(source: str | os.PathLike) -> tuple[dict[str, Any], str]:
    """The config's fields and the identity. If it cannot be read, both are empty."""
    with suppress(OSError, ValueError, TypeError):
        if (folder := Path(source)).is_dir():
            if not (folder / "config.json").exists():
                from ..saving.folder import finish_replacing

                finish_replacing(folder)
            patterns = "*model*.safetensors", "*model*.bin", "tokenizer*.json"
            stamp: object = sorted(file for pattern in patterns for file in folder.glob(pattern))
        else:
            from huggingface_hub import hf_hub_download

            name, hub = located(source)
            folder = Path(hf_hub_download(name, "config.json", **hub)).parent
            stamp = folder.name  # the commit
        text = (folder / "config.json").read_bytes()
        return {**json.loads(text)}, fingerprint(text, stamp)
    return {}, ""


def _is_cpu(device: str) -> bool:
    """torch is imported only if a GPU may be there."""
    has_driver = shutil.which("nvidia-smi") or any(Path(file).exists() for file in GPU_DRIVERS)
    if device == "cpu" or (device == "auto" and not has_driver and "xpu" not in version("torch")):
        return True
    from ..runtime.device import chosen_device

    return chosen_device(device).type == "cpu"


def _int8_pays(config: dict[str, Any]) -> bool:
    """A graph runs every head, so it would not pay where languages have encoders of their own."""
    widths = encoder_widths(config)
    has_own_layers = any(
        "languages" in head and (len(widths) > 1 or head["settings"].get("upper"))
        for head in config.get("heads", ())
    )
    return min(widths, default=0) >= LEAST_WIDTH and not has_own_layers
