"""Records as others write them: by Confluent's serializers, with types that protoc compiled."""

import json
import subprocess
import sys
from pathlib import Path

import confluent_kafka.schema_registry as confluent
import google.type
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.confluent import meta_pb2
from confluent_kafka.schema_registry.confluent.type import decimal_pb2
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import SerializationContext
from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory

import monitor

EVENT_PROTO = Path(monitor.__file__).parent / "formats" / "protobuf" / "event.proto"


class Compiled:
    """The message types of some .proto files, given as text by name."""

    def __init__(self, folder, **sources):
        self.path, known = folder / "types.binpb", folder / "confluent.binpb"
        for name, text in sources.items():
            (folder / f"{name}.proto").write_text(text)
        files = descriptor_pb2.FileDescriptorSet()
        for module in (meta_pb2, decimal_pb2):
            module.DESCRIPTOR.CopyToProto(files.file.add())
        known.write_bytes(files.SerializeToString())
        command = [sys.executable, "-m", "grpc_tools.protoc", f"--descriptor_set_in={known}"]
        command += [f"-I{folder}", f"-I{Path(google.type.__path__[0]).parents[1]}"]
        command += ["--include_imports", f"--descriptor_set_out={self.path}"]
        subprocess.run([*command, *(f"{name}.proto" for name in sources)], check=True)
        self.pool = descriptor_pool.DescriptorPool()
        for file in descriptor_pb2.FileDescriptorSet.FromString(self.path.read_bytes()).file:
            self.pool.Add(file)

    def message(self, name, fields):
        """A message from Protobuf's own JSON."""
        made = message_factory.GetMessageClass(self.pool.FindMessageTypeByName(name))()
        return json_format.ParseDict(fields, made, descriptor_pool=self.pool)

    def settings(self, name):
        return {"descriptor_set": str(self.path), "message": name}


class Serializers:
    """Registers schemas, and writes records with a prefix or else with a header."""

    def __init__(self, url, topic="lists", header=False):
        self._client, self._topic = confluent.SchemaRegistryClient({"url": url}), topic
        self._options = {"subject.name.strategy.type": "TOPIC"}
        if header:
            self._options["schema.id.serializer"] = confluent.header_schema_id_serializer
        self.headers = []  # of the last record

    def protobuf(self, message, part="value"):
        serializer = ProtobufSerializer(type(message), self._client, self._options)
        return self._written(serializer, message, part)

    def avro(self, schema, value, references=(), part="value"):
        registered = confluent.Schema(json.dumps(schema), "AVRO", list(references))
        serializer = AvroSerializer(self._client, registered, conf=self._options)
        return self._written(serializer, value, part)

    def reference(self, schema, references=()):
        """Registers a named Avro type under its name."""
        name = f"{schema['namespace']}.{schema['name']}"
        registered = confluent.Schema(json.dumps(schema), "AVRO", list(references))
        self._client.register_schema(name, registered)
        return confluent.SchemaReference(name, name, 1)

    def _written(self, serializer, value, part):
        self.headers = []
        return serializer(value, SerializationContext(self._topic, part, self.headers))
