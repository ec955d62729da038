partitions:
- name: default
  nodesortpolicy: {type: binpacking, resourceweights: {vcore: 2.0}}
  preemption: {enabled: false}
  placementrules:
  - {name: tag, value: namespace, create: true, parent: {name: fixed, value: root.teams}}
  - {name: user, filter: {type: deny, users: [a, b], groups: ['^m.*']}}
  queues:
  - name: root
    adminacl: " admins"
    queues:
    - name: teams
      parent: true
      submitacl: "*"
      maxapplications: 10
      properties: {application.sort.policy: fair, priority.offset: "5", priority.policy: fence}
      resources: &sizes
        guaranteed: {vcore: 500m, memory: 1Gi}
        max: {vcore: 8, memory: 16G, nvidia.com/gpu: 0}
      childtemplate: {maxapplications: 2, resources: *sizes, properties: {application.sort.priority: disabled}}
      limits:
      - {limit: one, users: [sue], groups: [ml], maxapplications: 1, maxresources: {vcore: 1}}
      - {limit: rest, users: ["*"], maxresources: {memory: 1Gi}}
    - name: batch
      resources: {<<: *sizes}
