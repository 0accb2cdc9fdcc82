"""Which IDs name one defect, and which of them must not be shown."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from ..findings import privacy
from ..findings.catalogue import Catalogue
from ..findings.corpus import Entry
from ..findings.finding import Finding
from ..findings.status import Found

_WORD = re.compile(r"[a-z0-9][a-z0-9-]*")
_IN_PRIVATE_FOLDER = re.compile(r"(?<=\bprivate/)[\w.-]+\.json")  # A corpus file so damaged that its ID is unknown.
_HIDDEN = "(private)"


class Names:
    """All that the corpus, the findings, the recorded runs and the `private` setting say of IDs."""

    def __init__(self, entries: Sequence[Entry], seen: Sequence[Finding | Found], secret: Collection[str]) -> None:
        self._entries = entries
        self._seen = seen
        self._secret = secret
        self._catalogue = Catalogue(entries)
        self._withdrawn = {name: entry.withdrawn for entry in entries if entry.withdrawn for name in entry.names}
        self._successors: dict[str, str] = {}
        for defect in seen:
            for alias in defect.aliases:
                earlier = self._catalogue.id_of(alias)
                later = self._catalogue.id_of(defect.id)
                if earlier != later:
                    # An ID that has split stays with one of its heirs, and does not make one defect of them.
                    self._successors.setdefault(earlier, later)
        self._names: defaultdict[str, set[str]] = defaultdict(set)
        for defect in (*entries, *seen):
            self._names[self.id_of(defect.id)].update((defect.id, *defect.aliases))
        records = [defect for defect in seen if isinstance(defect, Finding)]
        private = [entry.id for entry in entries if entry.private and not self._is_only_its_case_private(entry)]
        private += [defect.id for defect in seen if defect.private]
        private += [record.id for record in records if privacy.is_private(record, self._catalogue, secret)]
        self._private = self._spread([*secret, *private])

    def with_more(self, seen: Sequence[Finding | Found]) -> "Names":
        return Names(self._entries, [*self._seen, *seen], self._secret)

    def id_of(self, name: str) -> str:
        """Today's ID of the defect that has had this one."""
        chain = [self._catalogue.id_of(name)]
        while later := self._successors.get(chain[-1]):
            if later in chain:
                return min(chain[chain.index(later) :])
            chain.append(later)
        return chain[-1]

    def of(self, name: str) -> list[str]:
        """All the IDs of the defect, today's first."""
        id_ = self.id_of(name)
        return [id_, *sorted(self._names.get(id_, set()) - {id_})]

    def entries(self, name: str) -> list[Entry]:
        in_corpus = dict.fromkeys(map(self._catalogue.id_of, self.of(name)))
        return [entry for id_ in in_corpus for entry in self._catalogue.entries(id_)]

    def was_renamed_by_corpus(self, name: str) -> bool:
        return self._catalogue.id_of(name) != name

    def reason_withdrawn(self, name: str) -> str:
        """Empty if the defect stands."""
        return "" if self.entries(name) else self._withdrawn.get(self.id_of(name), "")

    def is_private(self, name: str) -> bool:
        return name in self._private

    def redact(self, text: str) -> str:
        def shown(word: re.Match[str]) -> str:
            name = word[0].removeprefix("old-")  # as in the folder of a finding that was being replaced
            return _HIDDEN if self.is_private(word[0]) or self.is_private(name) else word[0]

        return _WORD.sub(shown, _IN_PRIVATE_FOLDER.sub(_HIDDEN, text))

    def _is_only_its_case_private(self, entry: Entry) -> bool:
        return entry.users_own and not all(other.private for other in self._catalogue.entries(entry.id))

    def _spread(self, names: Iterable[str]) -> set[str]:
        """With every ID of every defect that has one of these. A shared earlier ID carries it from one to the next."""
        private = set(names)
        while more := [own for own in self._names.values() if not own.isdisjoint(private) and not own <= private]:
            private.update(*more)
        return private
