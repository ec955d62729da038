-- A Helm values file that holds queues.yaml under yunikornDefaults loads, as a ConfigMap does.
SELECT sched_load_queues('
yunikornDefaults:
  queues.yaml: |
    partitions:
      - name: default
        queues: [{name: root, submitacl: "*", queues: [{name: lab}]}]
');
SELECT count(*) = 1 FROM sched_queues WHERE path = 'root.lab';
