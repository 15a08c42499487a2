"""A list whose items have names, such as env or volumes, indexed so that many settings do not each search it."""

from webhook.kube.objects import Object


class NamedItems:
    """Of two items with one name, the later counts, as in env. `items` is replaced, and never edited in place."""

    def __init__(self, items: list[Object], name_key: str) -> None:
        self.items, self._name_key = items, name_key
        self._reindex()

    def _reindex(self) -> None:
        key = self._name_key
        self.index = {name: index for index, item in enumerate(self.items) if type(name := item.get(key)) is str}
        # The indexes of the items whose value may refer to another. Most lists are never asked for them.
        self._referring: list[int] | None = None

    def get(self, name: str) -> Object | None:
        """Return an item without its name, or None."""
        if name not in self.index:
            return None
        item = self.items[self.index[name]].copy()
        del item[self._name_key]
        return item

    def put(self, name: str, value: Object, *, is_env: bool) -> None:
        """Replace an item or add it. A new env entry comes before those that use it, and any other item last."""
        items, item = self.items, {self._name_key: name, **value}
        if (index := self.index.get(name)) is not None:
            self.items = [*items[:index], item, *items[index + 1 :]]
            if self._referring is not None and _refers(item) != _refers(items[index]):
                self._referring = None
        elif is_env and (index := self._first_user(name)) is not None:
            self.items = [*items[:index], item, *items[index:]]
            self._reindex()
        else:
            self.items = [*items, item]
            self.index[name] = len(items)
            if self._referring is not None and _refers(item):
                self._referring.append(len(items))

    def remove(self, name: str) -> None:
        if (index := self.index.get(name)) is not None:
            self.items = self.items[:index] + self.items[index + 1 :]
            self._reindex()

    def _first_user(self, name: str) -> int | None:
        if self._referring is None:
            self._referring = [index for index, item in enumerate(self.items) if "value" in item and _refers(item)]
        for index in self._referring:
            if f"$({name})" in self.items[index]["value"]:
                return index
        return None


def _refers(item: Object) -> bool:
    return type(text := item.get("value")) is str and "$(" in text


def last_named(items: list[Object], name: str) -> int | None:
    """Return the index of the last container or env entry with a name. It spares an index for a single search."""
    index = len(items)
    for item in reversed(items):
        index -= 1
        if item.get("name") == name:
            return index
    return None
