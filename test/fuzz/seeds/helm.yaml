yunikorn:
  yunikornDefaults:
    service.policyGroup: lab
    lab.yaml: |
      partitions:
        - placementrules:
            - {name: user, filter: {users: ['^(?i:svc[[:upper:]\x41-\x{5A}])[a-z0-9-_]+\Q.\E$']}}
          queues:
            - {name: root, submitacl: "*\n"}
