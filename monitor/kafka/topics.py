"""Creates a topic that is missing, with three replicas where the cluster allows."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from kafka import KafkaAdminClient, errors

from monitor.core.errors import InputError
from monitor.kafka.problems import denied_write

log = logging.getLogger(__name__)

REPLICAS = 3
_DEFAULT = -1  # the cluster's own number of partitions or replicas
_PATIENCE_MS = 30_000


def ensure_topic(
    admin: KafkaAdminClient, name: str, partitions: int = _DEFAULT, configs: Mapping[str, str] = {}
) -> None:
    """Create a topic to write to, unless it exists. Raises InputError if the cluster refuses."""
    (found,) = admin.describe_topics([name])
    fault = errors.for_code(found["error_code"])
    if fault is errors.TopicAuthorizationFailedError:
        raise InputError(denied_write(name))
    if fault is not errors.UnknownTopicOrPartitionError:
        return
    try:
        with suppress(errors.TopicAlreadyExistsError):
            replicas = _create(admin, name, {"num_partitions": partitions, "configs": configs})
            level = logging.WARNING if replicas < REPLICAS else logging.INFO
            log.log(level, "Created topic %s with a replication factor of %d", name, replicas)
    except errors.AuthorizationError:
        raise InputError(
            f"topic {name} doesn't exist; create it, or grant this client Create on it"
        ) from None
    except (
        errors.PolicyViolationError,
        errors.InvalidConfigurationError,
        errors.InvalidReplicationFactorError,
    ) as error:
        raise InputError(
            f"the cluster won't create topic {name} ({type(error).__name__}); create it yourself"
        ) from None


def _create(admin: KafkaAdminClient, name: str, layout: dict[str, Any]) -> int:
    """Return the number of replicas. Brokers that are down count, so the controller is asked."""
    (usual,) = admin.create_topics({name: layout}, _PATIENCE_MS, validate_only=True)["topics"]
    default: int = max(usual.get("replication_factor", 1), 1)
    for replicas in range(REPLICAS, default, -1):
        with suppress(errors.InvalidReplicationFactorError):
            admin.create_topics({name: layout | {"replication_factor": replicas}}, _PATIENCE_MS)
            return replicas
    admin.create_topics({name: layout}, _PATIENCE_MS)
    return default
