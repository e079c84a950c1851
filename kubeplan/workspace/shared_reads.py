"""What the apps of one look at a fleet read only once: each repository's refs, and each cluster's listings."""

import threading
from collections.abc import Callable, Sequence

from kubeplan.config.instance import AppInstance
from providers.cluster.client import HttpCluster
from providers.cluster.fence import FencedCluster
from providers.cluster.shared_listings import ListedCluster, SharedListings
from providers.git.snapshot import RefSnapshot
from providers.system.once import Once


class SharedReads:
    def __init__(
        self,
        instances: Sequence[AppInstance],
        context_of: Callable[[AppInstance], str | None],
        earlier: "SharedReads | None" = None,
    ) -> None:
        """`earlier` found the apps, which must then be rendered from the commits that declared them."""
        self.once = Once()
        self._earlier = earlier
        self._instances = instances
        self._context_of = context_of
        self._mutex = threading.Lock()
        self._snapshots: dict[str, RefSnapshot] = {}
        self._listings: dict[str | None, SharedListings] = {}

    def snapshot_of(self, repository: str) -> RefSnapshot:
        with self._mutex:
            if repository not in self._snapshots:
                refs = {
                    source.ref
                    for each in self._instances
                    for source in (each.config, *each.config.sources)
                    if source.ref and not each.is_from_git and (source.repository or each.repository) == repository
                }
                seen = self._earlier and self._earlier.snapshot_of(repository)
                self._snapshots[repository] = seen if seen and refs <= set(seen.refs) else RefSnapshot(sorted(refs))
            return self._snapshots[repository]

    def listings_of(self, cluster: HttpCluster, context: str | None) -> SharedListings:
        with self._mutex:
            if context not in self._listings:
                apps = [each.app for each in self._instances if self._context_of(each) == context]
                self._listings[context] = SharedListings(cluster, apps)
            return self._listings[context]

    def view_of(self, cluster: HttpCluster, instance: AppInstance) -> FencedCluster:
        listings = self.listings_of(cluster, self._context_of(instance))
        listings.reach()
        is_worth_it = len(listings.ids) > 1 and instance.app.applyset_id in listings.ids
        return ListedCluster(listings, instance.app) if is_worth_it else FencedCluster(cluster)
