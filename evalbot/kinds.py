"""A list of the kinds of something, such as scorers, of which a run imports only those that it uses."""

from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import TypeVar, cast

T = TypeVar("T")


class Kinds(Mapping[str, T]):
    def __init__(self, package: str, places: Mapping[str, str]) -> None:
        """Each place is `MODULE:NAME`, within the package."""
        self._package = package
        self._places = places

    def __getitem__(self, key: str) -> T:
        module, _, name = self._places[key].partition(":")
        return cast(T, getattr(import_module(f"{self._package}.{module}"), name))

    def __contains__(self, key: object) -> bool:
        return key in self._places

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)
