apiVersion: v1
kind: ConfigMap
data:
  queues.yaml: |
    {"partitions": [{"name": "default", "queues": [{"name": "a", "queues": [{"name": "b"}]}]}]}
---
kind: Namespace
