"""The corpus by defect. Any of a defect's IDs, earlier ones too, leads to it."""

from collections import defaultdict
from collections.abc import Iterable

from .corpus import Entry


class Catalogue:
    def __init__(self, entries: Iterable[Entry] = ()) -> None:
        entries = list(entries)
        self.standing = [entry for entry in entries if not entry.withdrawn]
        self.withdrawn = {entry.id: entry.withdrawn for entry in entries if entry.withdrawn}
        self._successors = {alias: entry.id for entry in self.standing for alias in entry.aliases if alias != entry.id}
        self._entries: defaultdict[str, list[Entry]] = defaultdict(list)
        for entry in self.standing:
            self._entries[self.id_of(entry.id)].append(entry)

    def id_of(self, name: str) -> str:
        """Today's ID of the defect that has had this one."""
        seen = set()
        while name in self._successors and name not in seen:
            seen.add(name)
            name = self._successors[name]
        return name

    def entries(self, name: str) -> list[Entry]:
        return self._entries.get(self.id_of(name), [])

    def names(self, name: str) -> list[str]:
        """All the IDs of the defect, today's first."""
        earlier = (other for entry in self.entries(name) for other in entry.names)
        return list(dict.fromkeys([self.id_of(name), name, *earlier]))
