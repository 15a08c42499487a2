"""The chart's settings, as it notes them on the mutating webhook configuration.

The replicas read them there and not from their flags, so that old and new ones agree while a rollout lasts.
"""

import orjson

from webhook.kinds import BUNDLED, Declarations, Family
from webhook.kinds.controllers import Controllers
from webhook.kube import selectors
from webhook.kube.objects import Object, list_at, map_at, name_of, text_at
from webhook.policy.namespaces import NAME_LABEL
from webhook.record.format import PREFIX

# The replicas note these two: the controllers that they found, and a digest of the entries that they wrote.
CONTROLLERS, DIGEST = PREFIX + "controllers", PREFIX + "entries-digest"
_KEPT_NAMES = (".closed.raypolicy.dev", ".open.raypolicy.dev")


def is_kept(entry: Object) -> bool:
    """Whether an entry is one that the replicas keep, as opposed to one of the chart's."""
    return text_at(entry, "name").endswith(_KEPT_NAMES)


class Settings:
    """Reads the configuration of one release of the chart."""

    def __init__(self, configuration: Object) -> None:
        self.configuration = configuration
        self.name = name_of(configuration)
        # False for the chart of a release whose replicas kept no entries, and so after a rollback to one.
        self.is_kept_by_replicas = self._noted("kept-by-replicas") == "true"
        # The bundle that the chart's values give, in base64. It is empty where someone else writes the bundle.
        self.ca_bundle = self._noted("ca-bundle")
        self.writes_templates = self._noted("workloads") != "check"
        self.fails_closed = self._noted("fail-closed") == "true"
        self.watches_cluster = self._noted("watch-cluster") == "true"
        self.relays = self._noted("relay") == "true"
        # The policies' ConfigMap as NAMESPACE/NAME, or empty if the install does not say.
        self.config_map = self._noted("policy-configmap")
        # The fleet's, or empty if the replicas do not learn from the nodes.
        self.fleet_config_map = self._noted("fleet-configmap")

    @property
    def namespaces(self) -> selectors.Term:
        """The selector of the namespaces whose objects are sent at all."""
        own = (entry for entry in list_at(self.configuration, "webhooks") if not is_kept(entry))
        return selectors.term_of(map_at(next(own, None), "namespaceSelector"))

    @property
    def excluded_namespaces(self) -> set[str]:
        by_name = (one for one in self.namespaces if one.key == NAME_LABEL)
        return {name for one in by_name if one.operator == "NotIn" for name in one.values}

    @property
    def listed_families(self) -> list[Family]:
        """The families that the chart's value names, or else the default one."""
        names = self._noted("families").split(",")
        return [BUNDLED.families[name] for name in names if name in BUNDLED.families] or [BUNDLED.default]

    def families_among(self, kinds: Declarations) -> list[Family]:
        """Return the families that are served. A list narrows the bundled ones. Earlier charts meant Ray by none."""
        if self.is_kept_by_replicas and not self._noted("families"):
            return list(kinds.families.values())
        listed = [family.name for family in self.listed_families]
        return [one for name, one in kinds.families.items() if name in listed or name not in BUNDLED.families]

    @property
    def trusted_operators(self) -> list[str]:
        try:
            return list(orjson.loads(self._noted("trusted-operators")))
        except (orjson.JSONDecodeError, TypeError):
            return []

    @property
    def controllers(self) -> Controllers | None:
        """The controllers that the entries name, or None if no replica has written its entries."""
        try:
            return Controllers(**orjson.loads(text_at(self.configuration, "metadata", "annotations", CONTROLLERS)))
        except (orjson.JSONDecodeError, TypeError):
            return None

    def _noted(self, key: str) -> str:
        return text_at(self.configuration, "metadata", "annotations", PREFIX + key)
