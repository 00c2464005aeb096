"""Three brokers that replicate, deny by default, and can be killed or frozen."""

import time
from contextlib import contextmanager

from kafka import KafkaAdminClient, errors
from kafka.admin import (
    ACL,
    ACLOperation,
    ACLPermissionType,
    ACLResourcePatternType,
    ResourcePattern,
    ResourceType,
)

from tests.broker.java import JavaNodes

PROPERTIES = {
    "super.users": "User:ANONYMOUS",  # whoever comes by the plaintext listener, brokers included
    "broker.session.timeout.ms": 3000,  # a silent broker is fenced after this
    "replica.lag.time.max.ms": 6000,
    "replica.fetch.backoff.ms": 200,
    "leader.imbalance.check.interval.seconds": 5,  # a broker that is back soon leads again
}


class JavaCluster(JavaNodes):
    """Its own clients act as a super user. `user` may do only what allow() has granted.

    Topics get 3 replicas, of which 2 must be in sync. `properties` override broker settings.
    """

    def __init__(self, properties=None):
        super().__init__(3, "400M", PROPERTIES | (properties or {}))

    def bootstrap_servers(self):
        return [node.address for node in self.nodes if node.running]

    def client_settings(self):
        """The `kafka` settings with which fairmon signs in as `user`."""
        secret = self.keys / "password"
        if not secret.exists():
            secret.write_text(self.password)
        return {
            "bootstrap_servers": [node.sasl_address for node in self.nodes],
            "tls": {"ca_file": str(self.keys / "ca.crt")},
            "sasl": {"username": self.user, "password_file": str(secret)},
        }

    def allow(self, resource_type, name, operations, prefixed=False):
        """Grant `user` operations, as in allow("topic", "rankings", ["read", "describe"]).

        Types and operations are kafka-python's enums or their names. It returns once every
        running node knows of the grant.
        """
        pattern = ACLResourcePatternType["PREFIXED" if prefixed else "LITERAL"]
        resource = ResourcePattern(_member(ResourceType, resource_type), name, pattern)
        granted = [_member(ACLOperation, operation) for operation in operations]
        user = f"User:{self.user}"
        acls = [ACL(user, "*", each, ACLPermissionType.ALLOW, resource) for each in granted]
        with self.admin() as admin:
            assert not admin.create_acls(acls)["failed"]
        deadline = time.monotonic() + 30
        for node in (node for node in self.nodes if node.running):
            with _admin_of(node) as admin:
                while not all(admin.describe_acls(acl)[0] for acl in acls):
                    assert time.monotonic() < deadline, f"node {node.id} never got {acls}"
                    time.sleep(0.05)

    def healthy(self):
        """Whether every node runs, and sees all brokers and all replicas in sync."""
        try:
            return all(node.running for node in self.nodes) and all(map(self._in_sync, self.nodes))
        except errors.KafkaError:
            return False

    def _in_sync(self, node):
        with _admin_of(node) as admin:
            partitions = [p for topic in admin.describe_topics() for p in topic["partitions"]]
            return len(admin.describe_cluster()["brokers"]) == len(self.nodes) and all(
                p["leader_id"] >= 0 and set(p["isr_nodes"]) == set(p["replica_nodes"])
                for p in partitions
            )


def _member(enum, given):
    return enum[given.upper()] if isinstance(given, str) else given


@contextmanager
def _admin_of(node):
    """An admin client that asks this node alone, since each has its own copy of the metadata."""
    patience = {"bootstrap_timeout_ms": 5000, "request_timeout_ms": 5000}
    with KafkaAdminClient(bootstrap_servers=node.address, **patience) as admin:
        admin._manager.least_loaded_node = lambda: node.id
        yield admin
