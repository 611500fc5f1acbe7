"""Pickles name their classes by module, so the modules that released classes have left still import."""

from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

_SUBPACKAGES = {
    "action.models": "architecture classifier frozen model",
    "matching.features": "describer detect",
    "nn.action": "camera_projection camera_ring skeleton video_resnet",
    "nn.descriptors": "dense extractors gift heads kornia",
    "nn.sampling": "grid pyramid",
}
_MOVED = {
    f"{to.split('.')[0]}.{name}": f"{to}.{name}" for to in _SUBPACKAGES for name in _SUBPACKAGES[to].split()
}
_MOVED |= {"matching.dense_result": "matching.dense.result", "matching.photo": "matching.features.lazy"}
_MOVED |= {"collection.progress": "progress"}


class MovedModules(MetaPathFinder, Loader):
    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        package, _, module = name.partition(".")
        return ModuleSpec(name, self) if package == "anyview" and module in _MOVED else None

    def exec_module(self, module: ModuleType) -> None:
        names = vars(import_module(f"anyview.{_MOVED[module.__name__.removeprefix('anyview.')]}"))
        vars(module).update(names | vars(module), Photo=names.get("LazyFeatures"))
