"""Reading from Kafka and writing to it. No other package imports kafka-python."""
