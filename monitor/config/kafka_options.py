"""Checks and converts `kafka.options`, which go to kafka-python's clients.

The options are listed here so that reading the settings doesn't load that library. A test compares
the lists with its own.
"""

from difflib import get_close_matches
from typing import Any


def _names(text: str) -> list[str]:
    return text.split()


_NUMBERS = _names("""
    batch_size bootstrap_timeout_ms connections_max_idle_ms consumer_timeout_ms delivery_timeout_ms
    fetch_max_bytes fetch_max_wait_ms fetch_min_bytes heartbeat_interval_ms linger_ms max_block_ms
    max_partition_fetch_bytes max_poll_interval_ms max_poll_records max_request_size
    metadata_max_age_ms metrics_num_samples metrics_sample_window_ms receive_buffer_bytes
    reconnect_backoff_max_ms reconnect_backoff_ms request_timeout_ms retry_backoff_ms
    send_buffer_bytes session_timeout_ms transaction_timeout_ms
""")
_SWITCHES = _names("""
    allow_auto_create_topics enable_incremental_fetch_sessions exclude_internal_topics
    metrics_enabled
""")
_TEXTS = _names("""
    client_dns_lookup client_id client_rack compression_type metric_group_prefix proxy_url
""")
_FIXED = _names("""
    acks api_version auto_commit_interval_ms check_crcs enable_auto_commit enable_idempotence
    group_instance_id isolation_level max_in_flight_requests_per_connection
    receive_message_max_bytes retries transactional_id
""")
# Those that take Python objects, and those that have settings of their own.
_OTHERS = _names("""
    auto_offset_reset bootstrap_servers default_offset_commit_callback group_id kafka_client
    key_deserializer key_serializer metric_reporters partition_assignment_strategy partitioner
    sasl_kerberos_domain_name sasl_kerberos_name sasl_kerberos_service_name sasl_mechanism
    sasl_oauth_token_provider sasl_plain_password sasl_plain_username security_protocol selector
    socket_options socks5_proxy ssl_cafile ssl_certfile ssl_check_hostname ssl_ciphers ssl_context
    ssl_crlfile ssl_keyfile ssl_password value_deserializer value_serializer
""")
KNOWN = (*_NUMBERS, *_SWITCHES, *_TEXTS, *_FIXED, *_OTHERS)
# With their defaults. A consumer refuses to start unless they rise in this order.
ASCENDING = {
    "fetch_max_wait_ms": 500,
    "request_timeout_ms": 30_000,
    "connections_max_idle_ms": 540_000,
}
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
_CHOICES = {
    "compression_type": ("gzip", "snappy", "lz4", "zstd", "none"),
    "client_dns_lookup": ("use_all_dns_ips", "resolve_canonical_bootstrap_servers_only"),
}


def convert_options(written: dict[str, Any]) -> dict[str, Any]:
    """Check `kafka.options`, and give each its type.

    No message repeats a value, which might be a misplaced secret.
    """
    options = {name: _convert(name, value) for name, value in written.items() if value is not None}
    wait, request, idle = (int(options.get(name, usual)) for name, usual in ASCENDING.items())
    if not wait < request < idle:
        names = ", ".join(f"`{name}`" for name in ASCENDING)
        raise ValueError(f"{names} must rise in that order, but are {wait}, {request}, {idle}")
    return options


def _convert(name: str, value: object) -> bool | int | str:
    if remedy := next((r for start, r in _ELSEWHERE.items() if name.startswith(start)), None):
        raise ValueError(f"`{name}` can't be set here; {remedy}")
    if name not in KNOWN:
        near = get_close_matches(name.lower(), KNOWN, 1)
        remedy = f"Did you mean `{near[0]}`?" if near else "Remove it"
        raise ValueError(f"`{name}` is no option of kafka-python. {remedy}")
    if name in _FIXED:
        raise ValueError(f"`{name}` is fixed, so that every event counts exactly once; remove it")
    text = str(value).strip()
    if name in _SWITCHES:
        if text.lower() not in ("true", "false"):
            raise ValueError(f"`{name}` must be true or false")
        return text.lower() == "true"
    if name in _NUMBERS:
        least = 0 if name.endswith("_ms") or name == "batch_size" else 1
        if not text.isdecimal() or not least <= int(text) < 2**31:
            raise ValueError(f"`{name}` must be a whole number from {least} to {2**31 - 1}")
        return int(text)
    if name not in _TEXTS:
        raise ValueError(f"`{name}` takes a Python object, which settings can't hold; remove it")
    if isinstance(value, dict | list) or text not in _CHOICES.get(name, (text,)):
        raise ValueError(f"`{name}` must be {' or '.join(_CHOICES.get(name, ['text']))}")
    if name == "proxy_url" and "@" in text:
        raise ValueError("`proxy_url` is kept in the audit trail; remove the user and password")
    return text
