"""A harness as data, with edits that keep its graph connected and its merges in order."""

import re
from dataclasses import dataclass, field
from typing import Any, Literal, Self


@dataclass
class SpecMiddleware:
    """An entry of a node's `middleware`."""

    uses: str
    settings: dict[str, Any] = field(default_factory=dict)
    """The spec's `with`."""
    tune: dict[str, list[Any]] = field(default_factory=dict)
    rest: dict[str, Any] = field(default_factory=dict, repr=False)
    """The digest, and keys newer than this package."""


@dataclass
class SpecNode:
    id: str
    uses: str
    settings: dict[str, Any] = field(default_factory=dict)
    """The spec's `with`."""
    tune: dict[str, list[Any]] = field(default_factory=dict)
    cache: bool = False
    rest: dict[str, Any] = field(default_factory=dict, repr=False)
    """The digest, and keys newer than this package, which an edit must not lose."""
    middleware: list[SpecMiddleware] = field(default_factory=list)
    """What edits its model calls, in order."""

    def find_middleware(self, uses: str) -> SpecMiddleware | None:
        """Its first middleware that uses this plugin."""
        return next((entry for entry in self.middleware if entry.uses == uses), None)


@dataclass
class Retry:
    max_attempts: int | None = None
    """Counts the first run too. None leaves it to the policy."""
    policy: str = "feedback"
    workspace: Literal["keep", "reset"] = "keep"
    settings: dict[str, Any] = field(default_factory=dict)
    rest: dict[str, Any] = field(default_factory=dict, repr=False)


@dataclass
class Spec:
    """A graph of nodes, and the retry around it. A new node needs an id from `fresh_id`."""

    nodes: list[SpecNode] = field(default_factory=list)
    edges: list[tuple[str, str]] = field(default_factory=list)
    """From a feeder to its follower. A merge receives its feeders in this order."""
    retry: Retry | None = None
    rest: dict[str, Any] = field(default_factory=dict, repr=False)

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        rest = dict(data)
        nodes = [_node(node) for node in rest.pop("nodes")]
        pairs = (edge.split("->") for edge in rest.pop("edges", []))
        edges = [(feeder.strip(), follower.strip()) for feeder, follower in pairs]
        retry = rest.pop("retry", None)
        if retry is not None:
            retry = Retry(**_fields(retry, "max_attempts", "policy", "workspace"))
        return cls(nodes, edges, retry, rest)

    def to_json(self) -> dict[str, Any]:
        edges = [f"{feeder} -> {follower}" for feeder, follower in self.edges]
        retry = {"retry": _keys(self.retry)} if self.retry else {}
        return {"edges": edges, "nodes": [_keys(node) for node in self.nodes], **retry, **self.rest}

    def node(self, id: str) -> SpecNode:
        for node in self.nodes:
            if node.id == id:
                return node
        raise KeyError(f"the spec has no node `{id}`")

    def feeders(self, id: str) -> list[SpecNode]:
        return [self.node(feeder) for feeder, follower in self.edges if follower == id]

    def followers(self, id: str) -> list[SpecNode]:
        return [self.node(follower) for feeder, follower in self.edges if feeder == id]

    def upstream(self, id: str) -> list[SpecNode]:
        """The node `id`, then every node from which a path leads to it."""
        found = [self.node(id)]
        for node in found:
            found += [feeder for feeder in self.feeders(node.id) if feeder not in found]
        return found

    def branches(self, merge: str) -> list[list[SpecNode]]:
        """For each feeder of `merge`, the nodes that reach the merge through that feeder alone."""
        upstreams = [self.upstream(feeder.id) for feeder in self.feeders(merge)]
        return [[node for node in own if sum(node in each for each in upstreams) == 1] for own in upstreams]

    def set(self, id: str, key: str, value: Any) -> None:
        """Changes one setting of the node `id`."""
        self.node(id).settings[key] = value

    def fresh_id(self, name: str) -> str:
        """An unused id that resembles `name`."""
        base = re.sub(r"[^A-Za-z0-9_]", "-", name)
        taken = {node.id for node in self.nodes}
        id, number = base, 1
        while id in taken:
            number += 1
            id = f"{base}-{number}"
        return id

    def connect(self, feeder: str, follower: str) -> None:
        """Makes `feeder` the last feeder of `follower`, unless it feeds it already."""
        if (feeder, follower) not in self.edges:
            self.edges.append((feeder, follower))

    def prepend(self, node: SpecNode) -> None:
        """Adds a node that feeds all those that had no feeder."""
        self.edges[:0] = [(node.id, first.id) for first in self.nodes if not self.feeders(first.id)]
        self.nodes.insert(0, node)

    def append(self, node: SpecNode) -> None:
        """Adds a node after the final one."""
        self.edges += [(last.id, node.id) for last in self.nodes if not self.followers(last.id)]
        self.nodes.append(node)

    def insert_before(self, id: str, node: SpecNode) -> None:
        """Adds a node that takes over the feeders of `id`, and feeds it."""
        self.nodes.insert(self.nodes.index(self.node(id)), node)
        self.edges = [(feeder, node.id if follower == id else follower) for feeder, follower in self.edges]
        self.connect(node.id, id)

    def insert_after(self, id: str, node: SpecNode) -> None:
        """Adds a node that `id` feeds, and that takes over its followers."""
        self.nodes.insert(self.nodes.index(self.node(id)) + 1, node)
        self.edges = [(node.id if feeder == id else feeder, follower) for feeder, follower in self.edges]
        self.connect(id, node.id)

    def remove(self, id: str) -> None:
        """Removes a node and its edges."""
        self.nodes.remove(self.node(id))
        self.edges = [edge for edge in self.edges if id not in edge]

    def bypass(self, id: str) -> None:
        """Removes a node, and has its feeders take its place at each of its followers."""
        heirs = [feeder.id for feeder in self.feeders(id)]
        edges, self.edges = self.edges, []
        for feeder, follower in edges:
            for source in heirs if feeder == id else [feeder]:
                self.connect(source, follower)
        self.remove(id)


@dataclass
class Candidate:
    spec: Spec
    """Nodes keep their ids across an edit, since seeds depend on them."""
    reason: str
    """One sentence on why the edit may help."""


def _node(data: dict[str, Any]) -> SpecNode:
    given = _fields(data, "id", "uses", "tune", "cache", "middleware")
    middleware = [SpecMiddleware(**_fields(entry, "uses", "tune")) for entry in given.pop("middleware", [])]
    return SpecNode(**given, middleware=middleware)


def _fields(data: dict[str, Any], *known: str) -> dict[str, Any]:
    rest = dict(data)
    return {key: rest.pop(key) for key in known if key in rest} | {"settings": rest.pop("with", {}), "rest": rest}


def _keys(part: SpecNode | SpecMiddleware | Retry) -> dict[str, Any]:
    keys = dict(vars(part))
    keys["with"] = keys.pop("settings")
    del keys["rest"]
    if isinstance(part, SpecNode):
        keys["middleware"] = [_keys(entry) for entry in part.middleware] or None
    return {key: value for key, value in keys.items() if value not in (None, {}) and value is not False} | part.rest
