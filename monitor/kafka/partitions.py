"""Converts between kafka-python's partitions and their names here, "topic:number"."""

from kafka import TopicPartition


def name_of(partition: TopicPartition) -> str:
    return f"{partition.topic}:{partition.partition}"


def partition_named(name: str) -> TopicPartition:
    topic, _, number = name.rpartition(":")
    return TopicPartition(topic, int(number))
