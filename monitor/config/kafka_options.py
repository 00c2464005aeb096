"""Which of kafka-python's options may be set in `kafka.options`, and of what type each is."""

from difflib import get_close_matches
from typing import Any, Literal

Role = Literal["consumer", "producer", "admin"]

_FIXED = (
    "acks",
    "api_version",
    "auto_commit_interval_ms",
    "check_crcs",
    "enable_auto_commit",
    "enable_idempotence",
    "group_instance_id",
    "isolation_level",
    "max_in_flight_requests_per_connection",
    "receive_message_max_bytes",
    "retries",
    "transactional_id",
)
# By the start of the option's name.
_ELSEWHERE = {
    "auto_offset_reset": "set `kafka.start`",
    "bootstrap_servers": "set `kafka.bootstrap_servers`",
    "group_id": "set `kafka.group`",
    "sasl_": "use `kafka.sasl`",
    "security_protocol": "use `kafka.tls` and `kafka.sasl`",
    "socks5_proxy": "use `proxy_url`",
    "ssl_": "use `kafka.tls`",
}
# Of those whose default is None.
_TYPES = {
    "client_id": str,
    "compression_type": str,
    "proxy_url": str,
    "receive_buffer_bytes": int,
    "send_buffer_bytes": int,
}
_CHOICES = {
    "compression_type": ("gzip", "snappy", "lz4", "zstd"),
    "client_dns_lookup": ("use_all_dns_ips", "resolve_canonical_bootstrap_servers_only"),
}
_ASCENDING = ("fetch_max_wait_ms", "request_timeout_ms", "connections_max_idle_ms")


def defaults_of(role: Role | None) -> dict[str, Any]:
    """Without a role, of the options that both consumers and producers know."""
    import kafka  # it takes a while to load, and files don't need it

    consumer, producer = kafka.KafkaConsumer.DEFAULT_CONFIG, kafka.KafkaProducer.DEFAULT_CONFIG
    if role is None:
        return {name: value for name, value in consumer.items() if name in producer}
    admin = kafka.KafkaAdminClient.DEFAULT_CONFIG
    return dict({"consumer": consumer, "producer": producer, "admin": admin}[role])


def convert_options(written: dict[str, Any]) -> dict[str, Any]:
    """No message repeats a value, which might be a misplaced secret."""
    if not written:
        return {}
    known = defaults_of("admin") | defaults_of("producer") | defaults_of("consumer")
    options = {name: _convert(name, v, known) for name, v in written.items() if v is not None}
    wait, request, idle = (int(options.get(name, known[name])) for name in _ASCENDING)
    if not wait < request < idle:
        names = ", ".join(f"`{name}`" for name in _ASCENDING)
        raise ValueError(f"{names} must rise in that order, but are {wait}, {request}, {idle}")
    return options


def _convert(name: str, value: object, known: dict[str, Any]) -> bool | int | str:
    if remedy := next((r for start, r in _ELSEWHERE.items() if name.startswith(start)), None):
        raise ValueError(f"`{name}` can't be set here; {remedy}")
    if name not in known:
        near = get_close_matches(name.lower(), known, 1)
        remedy = f"Did you mean `{near[0]}`?" if near else "Remove it"
        raise ValueError(f"`{name}` is no option of kafka-python. {remedy}")
    if name in _FIXED:
        raise ValueError(f"`{name}` is fixed, so that every event counts exactly once; remove it")
    kind, text = _TYPES.get(name, type(known[name])), str(value).strip()
    if kind is bool:
        if text.lower() not in ("true", "false"):
            raise ValueError(f"`{name}` must be true or false")
        return text.lower() == "true"
    if kind in (int, float):
        least = 0 if name.endswith("_ms") or name == "batch_size" else 1
        if not text.isdecimal() or not least <= int(text) < 2**31:
            raise ValueError(f"`{name}` must be a whole number from {least} to {2**31 - 1}")
        return int(text)
    if kind is not str:
        raise ValueError(f"`{name}` takes a Python object, which settings can't hold; remove it")
    if isinstance(value, dict | list) or text not in _CHOICES.get(name, (text,)):
        raise ValueError(f"`{name}` must be {' or '.join(_CHOICES.get(name, ['text']))}")
    if name == "proxy_url" and "@" in text:
        raise ValueError("`proxy_url` is kept in the audit trail; remove the user and password")
    return text
