"""Decoding a partition's records, and what the same events give as JSON."""

from monitor.config.settings import Settings
from monitor.formats.decoder import Decoder
from tests.making import encoded
from tests.sources.reading import plain


def decoder_for(url=None, **given):
    return Decoder(Settings(input=given | ({"registry": {"url": url}} if url else {})))


def decoded_by(decoder, records, partition="lists:0"):
    assert decoder.prepare(records, partition) is None
    return decoder.decode(records, partition=partition)


def lists_of(decoder, records, partition="lists:0"):
    decoded = decoded_by(decoder, records, partition)
    assert (decoded.rejections, list(decoded.bad_fields)) == ([], [])
    return list(plain(decoded.batch))


def as_json(events, **given):
    return lists_of(decoder_for(**given), encoded(events))


def reasons(decoded):
    return [each.reason for each in decoded.rejections]
