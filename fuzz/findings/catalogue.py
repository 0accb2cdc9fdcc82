"""The corpus by defect. Any of a defect's IDs, earlier ones too, leads to it."""

from collections import defaultdict
from collections.abc import Iterable

from .. import targets
from ..identity import Signature, signature_of
from .corpus import Entry


class Catalogue:
    def __init__(self, entries: Iterable[Entry] = ()) -> None:
        entries = list(entries)
        self.standing = [entry for entry in entries if not entry.withdrawn]
        self.withdrawn = {entry.id: entry.withdrawn for entry in entries if entry.withdrawn}
        self._successors = {alias: entry.id for entry in self.standing for alias in entry.aliases if alias != entry.id}
        self._entries: defaultdict[str, list[Entry]] = defaultdict(list)
        self._signed: dict[str, str] = {}
        for entry in self.standing:
            self._entries[self.id_of(entry.id)].append(entry)
            target = targets.every().get(entry.target) if entry.clues else None
            if target and entry.clues:
                signed = signature_of(target.system.name, entry.clues, entry.kind)
                self._signed.setdefault(signed.id, self.id_of(entry.id))

    def id_for(self, signature: Signature) -> str:
        """The ID for a failure with this signature.

        An ID that has split stays with its stored case. So if clues spell an alias that is not the signature of any
        stored trigger, they are of another defect.
        """
        if signature.clues is None:
            return self.id_of(signature.id)
        if signature.id in self._entries:
            return signature.id
        if signature.id in self._signed:
            return self._signed[signature.id]
        is_taken = signature.id in self._successors or signature.id in self.withdrawn
        return f"{signature.id}-other" if is_taken else signature.id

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
